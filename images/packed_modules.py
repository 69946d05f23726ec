"""Imports the modules that a worker starts with from one file, which `write_pack.py` has made.

Finding and reading 500 small files takes 1,500 requests to the disk. This file is read from front to back.
It holds the length of an index, the index, and each module's bytecode. The modules' own files stay in place.
"""

import marshal
import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType

LENGTH_BYTES = 4


class Pack:
    """A finder for `sys.meta_path`."""

    def __init__(self, path: str) -> None:
        self._file = os.open(path, os.O_RDONLY)
        length = int.from_bytes(os.read(self._file, LENGTH_BYTES))
        self._index: dict[str, tuple[str, int, int]] = marshal.loads(os.read(self._file, length))
        self._start = LENGTH_BYTES + length

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._index:
            return None
        source = self._index[name][0]
        spec = ModuleSpec(name, PackedLoader(name, source, self), origin=source)
        spec.has_location = True
        if source.endswith("/__init__.py"):
            spec.submodule_search_locations = [source.removesuffix("/__init__.py")]
        return spec

    def code(self, name: str) -> CodeType:
        _, offset, size = self._index[name]
        code: CodeType = marshal.loads(os.pread(self._file, size, self._start + offset))
        return code


class PackedLoader(SourceFileLoader):
    """Source lines and a package's resources still come from the files."""

    def __init__(self, name: str, source: str, pack: Pack) -> None:
        super().__init__(name, source)
        self._pack = pack

    def get_code(self, fullname: str) -> CodeType:
        return self._pack.code(self.name)


def install(path: str = "/worker/modules.pack") -> None:
    sys.meta_path.insert(0, Pack(path))
