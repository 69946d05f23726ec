"""Appliances that speak NETCONF over SSH."""
