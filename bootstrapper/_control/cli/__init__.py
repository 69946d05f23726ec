"""The `bootstrapper` command, with a file for each subcommand."""
