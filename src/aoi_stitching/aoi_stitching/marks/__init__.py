"""Fiducial marks: finding them below a pixel, and telling them from lookalikes."""
