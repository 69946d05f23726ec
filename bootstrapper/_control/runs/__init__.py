"""Starts runs, finds the launcher of each, and sweeps up after them."""
