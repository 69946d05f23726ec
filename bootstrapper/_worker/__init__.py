"""The worker: reads its order, does the job, reports, and ends."""
