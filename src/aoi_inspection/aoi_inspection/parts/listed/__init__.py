"""Parts from a list of boxes: they have no pads, and may be tall and lean."""
