"""A fake of the part of Heat that the plugin stores its data in."""


class FakeResource:
    """Stands in for the three methods of Heat's resource that keep its data."""

    name, uuid = "bootstrap", "0d6f6e0c"

    def __init__(self, data):
        self.stored = data

    def data(self):
        return self.stored

    def data_set(self, key, value):
        assert len(value) < 2**16
        self.stored[key] = value

    def data_delete(self, key):
        del self.stored[key]
