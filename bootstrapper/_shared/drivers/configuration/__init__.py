"""The one model of a command line's configuration. It does no I/O.

`shown` holds what an appliance prints, `statements` finds the place of each line of a step, `verdict`
says whether the appliance has one of them, and `forecast` gives the net effect of many.
"""
