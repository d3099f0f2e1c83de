"""Train and compare classifiers of plants over time."""
