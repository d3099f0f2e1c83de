"""Classify plants over time with an installed model."""
