"""The worker: reads its order, does the job, reports, and ends. No other code reaches an appliance."""
