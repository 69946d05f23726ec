"""Workers that are Nova servers."""
