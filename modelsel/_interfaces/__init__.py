"""What models, regularizers and losses promise, and the errors that modelsel raises."""
