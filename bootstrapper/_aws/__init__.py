"""The control side's calls to AWS. A worker makes none: it has signed URLs alone."""
