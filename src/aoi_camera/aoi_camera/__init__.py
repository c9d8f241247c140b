"""Basler camera driver and node, flat field and camera rotation."""
