"""Finding strategies, models, regularizers and losses by name."""
