"""The steps from a sample's covariates to a fitted model."""
