"""The driver.yaml and the operations of a command language."""
