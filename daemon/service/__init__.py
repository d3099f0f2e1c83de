"""The resident service: the schedule and the loop that keeps it."""
