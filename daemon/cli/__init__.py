"""The chamberctl command. Commands only parse and call, and import what they need when run."""
