"""The HTML report of `modelsel fit`."""
