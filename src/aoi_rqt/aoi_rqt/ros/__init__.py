"""The station's link to a cell, and its rqt plugins."""
