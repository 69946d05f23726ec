"""Redacts events, and sees them stored by the control side."""
