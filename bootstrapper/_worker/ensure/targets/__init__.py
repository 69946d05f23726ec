"""For each kind of driver that has `ensure`, a module of that name with a class `Target`."""
