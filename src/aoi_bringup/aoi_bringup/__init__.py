"""Cell configuration, launch files and the aoi command."""
