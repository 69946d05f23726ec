"""The driver.yaml of a driver that is all in its driver.py."""
