"""The practice appliance: a simulation behind a small SSH server, for the demo."""
