"""`reply.table`. Only a job that reads it imports this, and with it TextFSM."""
