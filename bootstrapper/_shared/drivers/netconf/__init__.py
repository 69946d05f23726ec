"""The driver.yaml and the operations of a NETCONF server."""
