"""The report of a validation: on a second table, by the bootstrap, or by leaving out centres."""
