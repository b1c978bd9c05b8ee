"""Leave-one-out errors without refitting."""
