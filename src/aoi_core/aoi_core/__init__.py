"""Shared vocabulary: geometry, images, results, errors and the lifecycle node base."""
