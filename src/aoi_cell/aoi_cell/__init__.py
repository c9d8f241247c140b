"""The inspection cycle, the verdict and the records."""
