"""Pictures, drawn from plain arrays. Each function takes and returns matplotlib axes."""
