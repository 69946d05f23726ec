"""Launchers start a worker, poll it and remove it. They never connect to an appliance."""
