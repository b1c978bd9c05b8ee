"""Training and solving by products with the Hessian, for sparse X and for very many weights."""
