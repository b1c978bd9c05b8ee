"""Saved models. docs/saved-models.md defines the format."""
