"""Export pot sequences as training data."""
