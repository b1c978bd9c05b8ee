"""The built-in models, regularizers, losses and validation schemes."""
