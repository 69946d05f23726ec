"""`bootstrapper watch`: runs a job when a member joins or leaves a scaling group."""
