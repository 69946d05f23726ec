"""Runs a job's steps: `runner` loops over them, `step` decides what each needs, and `executor` sends it."""
