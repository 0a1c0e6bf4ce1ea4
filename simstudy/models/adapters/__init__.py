"""Give other libraries' models, and a user's, the interface of our own."""
