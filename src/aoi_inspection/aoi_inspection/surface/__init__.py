"""The surface detector: the Siamese network, and the safety net beside it."""
