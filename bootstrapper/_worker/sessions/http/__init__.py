"""Drivers for an HTTP API."""
