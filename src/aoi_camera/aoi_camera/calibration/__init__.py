"""Measures exposure, dark and flat field, the lens and the stage, and notices drift."""
