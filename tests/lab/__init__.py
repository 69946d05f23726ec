"""Starts the real services that the tests run against."""
