"""The kinds of column. Each learns, reads, encodes and describes itself."""
