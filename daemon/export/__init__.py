"""Tables and datasets for other programs."""
