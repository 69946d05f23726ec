"""The secret stores' interface, the keyring over it, and Vault, which both sides use."""
