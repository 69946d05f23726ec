"""Reads, makes and rotates a job's secrets, on either side."""
