"""The default model: a blend of a linear model, curves and small nets."""
