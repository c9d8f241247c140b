"""Siamese segmentation: which pixels of a crop differ from the golden one in a way that matters."""
