"""Judges objects of which no two match in detail, by pretrained features."""
