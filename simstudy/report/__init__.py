"""From a Dataset of results to figures, tables and a page that can be forwarded."""
