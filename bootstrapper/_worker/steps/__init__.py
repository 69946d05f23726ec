"""Takes a job's steps, for each row of the run."""
