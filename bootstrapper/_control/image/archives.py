"""What the .deb files of a tree hold."""

import io
import tarfile
from pathlib import Path

from bootstrapper._control.image import tools


def paths_in(archive: Path) -> set[Path]:
    """Its files and folders, from the root."""
    with _open(archive, "--fsys-tarfile") as files:
        return {Path(name) for name in files.getnames()}


def install_script(archive: Path) -> str:
    """The text of its postinst, if it has one."""
    with _open(archive, "--ctrl-tarfile") as files:
        for member in files:
            if Path(member.name).name == "postinst" and (script := files.extractfile(member)):
                return script.read().decode(errors="replace")
    return ""


def _open(archive: Path, part: str) -> tarfile.TarFile:
    return tarfile.open(fileobj=io.BytesIO(tools.run("dpkg-deb", part, archive)))
