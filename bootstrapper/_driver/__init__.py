"""Drivers turn operations into a conversation with an appliance.

Each kind of driver is a folder here, with a `spec.Spec` that either side may import, and a
`session.open_session(link, deadline)` for the worker.
"""
