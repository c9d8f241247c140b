"""The virtual cell: board renderer and device emulators."""
