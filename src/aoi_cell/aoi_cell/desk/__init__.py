"""What stations ask for: the records, pictures, and the engineer's work on recipes."""
