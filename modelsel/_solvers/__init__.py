"""Minimizing the training cost, and factoring its Hessian. `choice.py` picks the way."""
