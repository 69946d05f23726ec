"""What a command line needs when it is a POSIX shell: values that stay data, and scripts that stop."""
