"""The job model, shared by the control side and the worker."""
