"""The error and its derivatives as sums over chunks. The client holds only these sums and a sample of the rows."""
