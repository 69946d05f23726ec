"""A run: its order, its events, its record, and the one life cycle that every launcher shares."""
