"""Tile placement, blending and board registration."""
