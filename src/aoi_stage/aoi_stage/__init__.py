"""GRBL driver, stage node and scan planning."""
