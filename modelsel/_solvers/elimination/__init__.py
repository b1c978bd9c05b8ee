"""Training a linear model on sparse features by eliminating their largest category."""
