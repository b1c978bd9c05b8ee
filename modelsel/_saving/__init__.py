"""Saved models. docs/reference/file-format.md defines the format."""
