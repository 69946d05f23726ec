"""Building the worker image from the recipe in images/."""
