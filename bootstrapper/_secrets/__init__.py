"""Secret stores, and the redactor that keeps what they hold from leaving the worker."""
