"""What users see of a test or a ranking: the public objects, their words and their HTML pages."""
