"""The driver.yaml and the operations of an HTTP API."""
