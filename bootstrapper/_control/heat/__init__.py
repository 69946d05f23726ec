"""`Bootstrapper::Job`, a resource plugin for Heat's engine.

The job is a tenant's input. Nothing here renders it, loads a driver, reads a file or a variable
that it names, or connects to an address that it names.
"""
