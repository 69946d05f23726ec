"""The driver.yaml of netmiko's platforms."""
