"""Factorizations, conjugate gradients and products with large matrices."""
