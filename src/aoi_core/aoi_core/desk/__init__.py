"""What a station may ask of a cell's desk, and the replies. Both travel as JSON."""
