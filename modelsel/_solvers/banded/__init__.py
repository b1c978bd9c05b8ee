"""Ridge regression of many targets, each with its own decay for each band of columns, on any array library."""
