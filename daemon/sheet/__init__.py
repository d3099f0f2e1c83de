"""Who is in which pot, and what happened to them."""
