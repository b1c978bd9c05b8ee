"""Newton's method on the active weights, for a regularizer with a proximal step."""
