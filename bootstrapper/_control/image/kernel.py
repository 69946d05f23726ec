"""The few kernel modules that a virtual machine needs, out of Debian's thousands."""

import lzma
import re
from collections.abc import Iterable
from pathlib import Path

from bootstrapper._control.image.debian import Tree
from bootstrapper._shared.errors import Failure, Kind

# A signed module ends with the signature, a header whose last field is that one's length, and these words.
_SIGNED = b"~Module signature appended~\n"
_SIGNATURE_HEADER_BYTES = 12


def copy_modules(source: Tree, names: Iterable[str], root: Path) -> None:
    """Copy modules with their dependencies to root/lib/modules, unpacked: xz is slow under emulation."""
    modules = next((source.root / "usr/lib/modules").iterdir())
    available = {_name(path.name): path for path in modules.rglob("*.ko.xz")}
    # Those that are built in need no copy.
    done = {_name(Path(line).name) for line in (modules / "modules.builtin").read_text().splitlines()}
    target = root / "lib/modules" / modules.name
    target.mkdir(parents=True)
    wanted = {_name(name) for name in names}
    while wanted := wanted - done:
        name = wanted.pop()
        if name not in available:
            raise Failure(Kind.LAUNCH_FAILED, f"Debian's kernel {modules.name} has no module {name}")
        code = lzma.decompress(available[name].read_bytes())
        (target / f"{name}.ko").write_bytes(_without_signature(code))
        done.add(name)
        for needed in re.findall(rb"\0depends=([\w,-]+)\0", code):
            wanted |= {_name(each) for each in needed.decode().split(",")}
    source.run("usr/sbin/depmod", "--basedir", root, "--config", "/dev/null", modules.name, name="depmod")


def _without_signature(module: bytes) -> bytes:
    """Only Secure Boot makes the kernel insist on one. It checks any that it finds, which is slow."""
    if not module.endswith(_SIGNED):
        return module
    signed = module.removesuffix(_SIGNED)
    length = int.from_bytes(signed[-4:])
    return signed[: -_SIGNATURE_HEADER_BYTES - length]


def _name(file: str) -> str:
    return file.partition(".")[0].replace("-", "_")
