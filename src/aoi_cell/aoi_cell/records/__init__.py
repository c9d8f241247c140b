"""The cell's results and people's decisions, in SQLite or PostgreSQL."""
