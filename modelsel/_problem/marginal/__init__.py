"""The marginal likelihood of a linear model under a normal prior, with its exact gradient."""
