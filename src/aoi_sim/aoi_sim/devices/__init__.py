"""Emulated controllers on pseudo-terminals, for the real drivers to talk to."""
