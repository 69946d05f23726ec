"""Renders a job's templates. All use of Jinja is here."""
