"""The error that every layer raises for a fault that a person can put right."""


class ChamberError(Exception):
    """Its message names the cause and the remedy. Commands print it without a traceback."""
