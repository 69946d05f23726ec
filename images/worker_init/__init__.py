"""What a worker does between boot and power-off. It uses the standard library alone."""
