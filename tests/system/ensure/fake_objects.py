"""A fake HTTP API of JSON objects, with the habits that real ones have."""

import copy

from tests.lab.http_server import Server


class FakeObjects(Server):
    """`patch` is how it takes a PATCH: "merge" by RFC 7396, "shallow" by top fields, or None for 405.

    It gives each object an id and a counter of readings, never shows a password, and refuses a port of 0.
    A field that a PATCH sets to null is unset.
    """

    def __init__(self, patch="merge"):
        super().__init__()
        self.patch, self.objects, self.readings = patch, {}, 0

    @property
    def changes(self):
        return [line for line in self.lines if not line.startswith("GET")]

    def answer(self, request):
        if request.path == "/":
            return 200
        method, path = request.method, request.path
        if method == "GET" and path in self.objects:
            self.readings += 1
            shown = {name: value for name, value in self.objects[path].items() if name != "password"}
            return 200, shown | {"id": path, "readings": self.readings}
        if method == "DELETE":
            return 404 if self.objects.pop(path, None) is None else 204
        if method == "POST":
            path = f"{path}/{request.json['name']}"
            return 409 if path in self.objects else self._store(path, request.json)
        if method == "PUT":
            return self._store(path, request.json)
        if path not in self.objects:
            return 404
        if not self.patch:
            return 405
        return self._store(path, _patched(self.objects[path], request.json, self.patch == "merge"))

    def _store(self, path, fields):
        if fields.get("port") == 0:
            return 400, {"message": "0 is no port"}
        self.objects[path] = {name: fields[name] for name in fields.keys() - {"id", "readings"}}
        return 200, {}


def _patched(fields, patch, is_deep):
    fields = copy.deepcopy(fields) if isinstance(fields, dict) else {}
    for name, value in patch.items():
        if value is None:
            fields.pop(name, None)
        elif is_deep and isinstance(value, dict):
            fields[name] = _patched(fields.get(name), value, is_deep)
        else:
            fields[name] = _patched({}, value, True) if isinstance(value, dict) else value
    return fields
