"""The built-in candidates of the default model."""
