"""What `modelsel fit` says of a model: its test error, the verdict and the HTML page."""
