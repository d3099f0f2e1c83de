"""Take photos through libgphoto2."""
