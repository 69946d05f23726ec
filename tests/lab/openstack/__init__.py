"""A real OpenStack with no route out. See docs/lab.md."""
