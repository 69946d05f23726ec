"""A Heat release that runs on Python 3.10, and what `make test-install` runs in its environment."""
