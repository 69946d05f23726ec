"""Checks that the values in a POSIX shell script stay data."""
