"""What a worker does between boot and power-off. It uses the standard library alone.

It does without subprocess and pathlib, which take an emulated processor a third of a second to import.
"""
