"""A real OpenStack with no route out. See docs/contributing/lab.md."""
