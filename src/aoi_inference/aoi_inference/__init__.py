"""Defect models: networks, training and services."""
