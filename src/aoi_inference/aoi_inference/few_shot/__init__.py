"""Segments a kind of defect from a few masks."""
