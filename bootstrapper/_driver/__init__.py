"""Drivers: what an appliance offers, as data, and the dialog engine that acts on it."""
