"""The worker's end of its channels to the control side, one module for each kind of address."""
