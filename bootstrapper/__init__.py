"""Configure virtual appliances from a short-lived worker.

The product is the `bootstrapper` command, its file formats, and `bootstrapper.api`. Modules whose names
start with an underscore are private and change without notice.
"""

__version__ = "0.1.0"
