"""The ledger: every run of this operator, in SQLite."""
