"""Checks a job against its drivers and inputs, before any worker is launched."""
