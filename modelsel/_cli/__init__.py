"""The `modelsel` command."""
