"""Launchers start a worker, look at it and remove it. They never connect to an appliance."""
