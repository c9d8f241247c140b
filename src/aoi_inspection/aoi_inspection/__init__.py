"""Teaching, the detectors and the verdict."""
