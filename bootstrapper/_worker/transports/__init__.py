"""Transports move bytes between the worker and an appliance, and know nothing of what they mean."""
