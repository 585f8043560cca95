"""An association scan on encrypted features, covariates and outcome. See README.md."""
