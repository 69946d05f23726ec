"""The control side: it starts workers and keeps the record of their runs. It never reaches an appliance."""
