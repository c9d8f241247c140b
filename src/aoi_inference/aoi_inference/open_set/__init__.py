"""Tells a defect of no known class, and groups such ones."""
