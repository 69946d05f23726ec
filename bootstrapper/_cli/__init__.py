"""The `bootstrapper` command."""
