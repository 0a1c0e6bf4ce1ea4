"""The specification of a study, its file form, its sweep and its seeds."""
