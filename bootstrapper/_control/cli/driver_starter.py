"""`driver new`: a folder that works, to change into a driver of one's own."""

import re
from pathlib import Path

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.paths import shipped


def write_starter(folder: Path) -> list[Path]:
    name = folder.resolve().name
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        allowed = "letters, digits, '_', '.' and '-'"
        raise Mistake(f"the folder's name is the driver's, so use {allowed}, not {name!r}")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Mistake(f"{folder} exists, and is not an empty folder; nothing was written")
    source = shipped("templates") / "driver/starter"
    written = []
    for original in sorted(source.rglob("*.yaml")):
        file = folder / original.relative_to(source)
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as new:
            new.write(original.read_text(encoding="utf-8").replace("driver: starter", f"driver: {name}"))
        written.append(file)
    return written
