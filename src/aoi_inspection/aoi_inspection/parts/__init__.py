"""The part detector: each part is found where it lies, and then tested."""
