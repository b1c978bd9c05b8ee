"""Additive and mixed models: the estimators with `terms`."""
