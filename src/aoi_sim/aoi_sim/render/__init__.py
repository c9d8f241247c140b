"""Draws boards as they look under a red, green and blue dome."""
