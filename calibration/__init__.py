"""Know the rig: lens, colour card, QR labels, tray grid and scale."""
