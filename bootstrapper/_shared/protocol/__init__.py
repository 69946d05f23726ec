"""What passes between the sides: the order, events and signals, and what is worked out from events."""
