"""The chamber folder: originals, calibrations, masks and the SQLite database."""
