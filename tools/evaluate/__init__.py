"""Score models and methods against known answers."""
