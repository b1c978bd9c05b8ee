"""Training and solving by products with the Hessian, where it is too costly to build."""
