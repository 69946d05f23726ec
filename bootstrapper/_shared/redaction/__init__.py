"""Finds secrets in text, however they are encoded, and masks them."""
