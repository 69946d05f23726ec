"""How a build fails, and what it keeps."""

import os
import time
from importlib import metadata

import pytest

from bootstrapper._control.image import cache, tools
from bootstrapper._control.image.build import build_image
from bootstrapper._control.image.dependencies import dependencies_of
from bootstrapper._shared.errors import Failure, Kind


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/bootstrapper/image"


@pytest.fixture
def failing_mmdebstrap(tmp_path, monkeypatch):
    """Every other tool does nothing, and succeeds."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in [*tools.DEBIAN_PACKAGES, "apt-config"]:
        body = "echo 'E: no mirror' >&2; exit 25" if name == "mmdebstrap" else ""
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setattr(tools, "BOOT_CODE", folder)
    monkeypatch.setattr(tools, "KEYRING", folder)
    monkeypatch.setattr("platform.machine", lambda: "x86_64")


@pytest.mark.usefixtures("failing_mmdebstrap")
class TestFailure:
    def test_missing_tools_are_named_by_their_packages(self, tmp_path):
        for name in ["mksquashfs", "qemu-img"]:
            (tmp_path / "bin" / name).unlink()
        with pytest.raises(Failure, match=r"apt-get install squashfs-tools qemu-utils$"):
            build_image(tmp_path / "worker.qcow2", print)

    def test_a_failing_tool_is_quoted_and_nothing_is_lost_or_left(self, tmp_path, cache_folder):
        output = tmp_path / "out/worker.qcow2"
        output.parent.mkdir()
        output.write_text("the old image")
        with pytest.raises(Failure, match="mmdebstrap failed with status 25:\n  E: no mirror") as caught:
            build_image(output, print)
        assert caught.value.kind == Kind.LAUNCH_FAILED
        assert [file.read_text() for file in output.parent.iterdir()] == ["the old image"]
        assert [file.name for file in cache_folder.iterdir()] == ["lock"]

    @pytest.mark.parametrize("output", ["bin", "bin/mcopy/worker.qcow2"])
    def test_an_impossible_destination_is_refused_before_any_work(self, tmp_path, cache_folder, output):
        with pytest.raises(Failure, match="bin"):
            build_image(tmp_path / output, print)
        assert not cache_folder.exists()


def use_layer(key, text):
    with cache.open_cache(print) as layers:
        return (layers.layer(key, lambda folder: (folder / "file").write_text(text)) / "file").read_text()


def test_a_layer_is_reused_until_it_is_too_old(cache_folder):
    assert [use_layer("a", "first"), use_layer("a", "second")] == ["first", "first"]
    long_ago = time.time() - cache.MAX_AGE - 60
    os.utime(cache_folder / "base-a", (long_ago, long_ago))
    assert use_layer("a", "third") == "third"


def test_the_cache_is_bounded_and_clears_what_a_killed_build_left(cache_folder):
    (cache_folder / "scratch/base").mkdir(parents=True)
    for key in "abcde":
        use_layer(key, key)
    assert len(list(cache_folder.glob("base-*"))) == cache.MAX_LAYERS
    assert not (cache_folder / "scratch").exists()


def test_dependencies_are_pinned_through_extras_and_cycles(tmp_path, monkeypatch):
    for name, requirements in {
        "pkg_top": ["pkg_a[fast]>=1", "pkg_rare; extra == 'rare'", "pkg_absent; python_version > '9'"],
        "pkg_a": ["pkg_b; extra == 'fast'", "pkg_rare; extra == 'slow'"],
        "pkg_b": ["pkg_a"],
        "pkg_rare": [],
    }.items():
        record = tmp_path / f"{name}-1.5.dist-info"
        record.mkdir()
        lines = [f"Name: {name}", "Version: 1.5", *(f"Requires-Dist: {each}" for each in requirements)]
        (record / "METADATA").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(tmp_path)
    found = dependencies_of(metadata.distribution("pkg_top"))
    assert found.requirements == ("pkg_a[fast]>=1", "pkg_absent; python_version > '9'")
    assert found.pins == ("pkg_a==1.5", "pkg_b==1.5")
