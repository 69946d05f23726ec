"""What a driver is, and what can be checked about it without an appliance.

Each kind of driver is a folder here, with a `spec.Spec`. Its session is in `_worker/sessions`.
"""
