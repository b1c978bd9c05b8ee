"""Pruning. `units` finds, gates and cuts out units, heads and blocks, and `weights` sets single weights to 0."""
