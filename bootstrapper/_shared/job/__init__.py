"""The job model and the files that people write. It has no Jinja, so Heat may import it."""
