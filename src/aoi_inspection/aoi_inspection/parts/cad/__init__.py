"""Parts from CAD data: they have pads and a true size, and lie flat."""
