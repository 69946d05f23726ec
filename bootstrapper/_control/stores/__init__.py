"""The secret stores that the control side reads. It hands their values over to the worker."""
