"""Measure speed and endurance."""
