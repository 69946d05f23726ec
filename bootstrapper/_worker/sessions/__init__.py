"""Logs in to appliances and performs operations on them.

Each kind of driver is a folder here, with a `session.open_session`. Its spec is in `_shared/drivers`.
"""
