"""The built-in losses. Only their training imports SciPy, so that a prediction starts quickly."""
