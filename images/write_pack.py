"""Makes the file that `packed_modules.py` reads. The build runs this with the image's Python.

Its arguments are the file, the folders of the two layers, and the modules to pack with all that they import.
"""

import marshal
import sys
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import cache_from_source
from pathlib import Path

LENGTH_BYTES = 4  # as in packed_modules.py
PYC_HEADER_BYTES = 16


def imported_sources() -> dict[str, Path]:
    """In the order of their import, which is then the order of the pack."""
    specs = [getattr(module, "__spec__", None) for module in list(sys.modules.values())]
    return {spec.name: Path(spec.origin) for spec in specs if spec and type(spec.loader) is SourceFileLoader}


def own_sources(library: Path) -> dict[str, Path]:
    """The worker imports many of its own modules only when a job needs them."""
    sources = {}
    for side in ["_shared", "_worker"]:
        for source in sorted((library / "bootstrapper" / side).rglob("*.py")):
            name = ".".join(source.relative_to(library).with_suffix("").parts)
            sources[name.removesuffix(".__init__")] = source
    return sources


def write(pack: Path, sources: dict[str, Path], layers: list[Path]) -> None:
    index, bytecode = {}, bytearray()
    for name, source in sources.items():
        source = source.parent.resolve() / source.name
        layer = next(layer for layer in layers if source.is_relative_to(layer))
        code = Path(cache_from_source(str(source))).read_bytes()[PYC_HEADER_BYTES:]
        index[name] = (f"/{source.relative_to(layer)}", len(bytecode), len(code))
        bytecode += code
    head = marshal.dumps(index)
    pack.write_bytes(len(head).to_bytes(LENGTH_BYTES) + head + bytecode)


def main() -> None:
    pack, base, top = (Path(argument).resolve() for argument in sys.argv[1:4])
    dependencies = next(base.glob("usr/local/lib/python3.*/dist-packages"))
    sys.path += [str(dependencies), str(top / "worker/lib"), str(top / "worker")]
    for name in sys.argv[4:]:
        import_module(name)
    write(pack, imported_sources() | own_sources(top / "worker/lib"), [base, top])


if __name__ == "__main__":
    main()
