"""The nine-point network, which finds a cross-hair roughly."""
