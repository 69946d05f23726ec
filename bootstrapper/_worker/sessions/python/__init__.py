"""Drivers whose driver.py makes its own connection."""
