"""Which splits a node tries. `growth` has the methods of a search."""
