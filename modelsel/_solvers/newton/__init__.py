"""Newton's method, for every cost that has no closed form."""
