"""What can be concluded from a model of terms: its covariance, tests and variances."""
