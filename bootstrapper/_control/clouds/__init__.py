"""Clients for the operator's clouds, on their SDKs."""
