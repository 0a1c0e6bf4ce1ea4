"""Tables of results, as DataFrames."""
