"""Outcomes, covariates and the design matrices made of them."""
