"""Workers that are EC2 instances."""
