"""Drivers for a command language, over SSH, telnet or a console."""
