"""L-system rosettes and a chamber simulator, with true answers."""
