"""The engine of `ensure`. It knows a configuration only as a tree of lines, whatever the kind of driver.

`shown` is that tree, and `parse` makes it from a command line's text. `plan` is a pure function from what is
shown, wanted and owned to what must be sent. `ownership` keeps the books, and `converge` sends and reads
back. `targets` has a module for each kind of driver.
"""
