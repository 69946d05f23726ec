"""A pack, written and read by this machine's Python."""

import compileall
import shutil
import sys
import traceback
from importlib import import_module, resources
from pathlib import Path

import pytest

from images import packed_modules, write_pack


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Its folder is not on the path, and it has no bytecode but the pack's."""
    folder = tmp_path / "packed"
    folder.mkdir()
    (folder / "__init__.py").write_text("from .inner import fail\n")
    (folder / "inner.py").write_text("def fail():\n    raise ValueError('as packed')\n")
    (folder / "left_out.py").write_text("VALUE = 3\n")
    (folder / "data.txt").write_text("a resource")
    compileall.compile_dir(folder, quiet=1)
    sources = {"packed": folder / "__init__.py", "packed.inner": folder / "inner.py"}
    write_pack.write(tmp_path / "pack", sources, [Path("/")])
    shutil.rmtree(folder / "__pycache__")
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    packed_modules.install(str(tmp_path / "pack"))
    yield folder
    for name in [*sources, "packed.left_out"]:
        sys.modules.pop(name, None)


def test_code_comes_from_the_pack_and_a_tracebacks_lines_from_the_file(package):
    (package / "inner.py").write_text("def fail():\n    raise ValueError('as on disk')\n")
    with pytest.raises(ValueError, match="as packed") as caught:
        import_module("packed").fail()
    assert traceback.extract_tb(caught.tb)[-1].line == "raise ValueError('as on disk')"


def test_a_packed_package_still_has_its_files(package):
    assert import_module("packed").__file__ == str(package / "__init__.py")
    assert import_module("packed.left_out").VALUE == 3
    assert resources.files("packed").joinpath("data.txt").read_text() == "a resource"


@pytest.mark.usefixtures("package")
def test_a_module_that_is_nowhere_is_not_found():
    with pytest.raises(ModuleNotFoundError, match=r"packed\.absent"):
        import_module("packed.absent")
