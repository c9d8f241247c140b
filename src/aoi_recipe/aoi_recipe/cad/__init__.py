"""CAD data: placement files, BOMs and Gerbers, and where they lie on the golden image."""
