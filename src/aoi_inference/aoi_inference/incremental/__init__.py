"""Names defects, and learns more classes without forgetting."""
