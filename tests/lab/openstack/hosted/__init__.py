"""Code that runs in the services' own environment, where pytest and the worker's libraries are not."""
