"""What a strategy sees: a problem, its fits and evaluations, and their derivatives."""
