"""Turns a tree of unpacked packages into a system: drops what it does not need, and configures the rest."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from bootstrapper._control.image import apt, archives, debian, tools
from bootstrapper._control.image.debian import Tree
from bootstrapper._control.image.recipe import ImageRecipe
from bootstrapper._shared.paths import shipped

_LOCALE = "usr/lib/locale/C.utf8"


def make_plain(tree: Tree, build_tree: Tree, recipe: ImageRecipe) -> None:
    _trim(tree.root, recipe, packaged=set())
    _remove_matches(tree.root, recipe.remove_unless_added)
    _configure(tree.root)
    # Programs that insist on UTF-8, such as Ansible, need the files of the locale that the init names.
    shutil.copytree(build_tree.root / _LOCALE, tree.root / _LOCALE)
    _link_busybox(tree.root)


def make_with_added(tree: Tree, build_tree: Tree, recipe: ImageRecipe) -> None:
    """The same, for a tree that has packages of `--apt`."""
    packaged = {tree.root / path for archive in tree.archives for path in archives.paths_in(archive)}
    scripts = [archives.install_script(archive) for archive in tree.archives]
    _trim(tree.root, recipe, packaged)
    _configure(tree.root)
    apt.link_alternatives(tree.root, scripts)
    apt.let_shell_follow_path(tree.root, build_tree.root / "usr/bin/busybox")
    _link_busybox(tree.root)
    # Python's ctypes finds a library only in this program's cache.
    tools.run(tree.root / "usr/sbin/ldconfig", "-X", "-r", tree.root)
    _remove_matches(tree.root, ["var/cache/ldconfig"])


def _trim(root: Path, recipe: ImageRecipe, packaged: set[Path]) -> None:
    """Outside /usr, mmdebstrap leaves files of its own and of the build machine."""
    whole = {path for pattern in recipe.keep_in_etc for path in (root / "etc").glob(pattern)}
    whole |= {path for path in root.iterdir() if path.is_symlink() or path.name == "usr"}
    _keep_only(root, whole, packaged | {root / "etc"})
    _remove_matches(root, recipe.remove)


def _keep_only(folder: Path, whole: set[Path], single: set[Path]) -> None:
    """Those in `whole` stay with all that is in them."""
    paths = set(folder.iterdir()) - whole
    debian.remove(paths - single)
    for path in paths & single:
        if path.is_dir() and not path.is_symlink():
            _keep_only(path, whole, single)


def _remove_matches(root: Path, patterns: Iterable[str]) -> None:
    for pattern in patterns:
        # A glob follows symbolic links, and an absolute one leads out of the tree.
        debian.remove(path for path in root.resolve().glob(pattern) if path.parent == path.parent.resolve())


def _configure(root: Path) -> None:
    """Do the little that the packages' own scripts would have done."""
    for folder in ["dev", "proc", "root", "run", "sys", "tmp", "var/tmp"]:
        (root / folder).mkdir(parents=True, exist_ok=True)
    for file in (shipped("images") / "etc").iterdir():
        shutil.copyfile(file, root / "etc" / file.name)
    (root / "etc/resolv.conf").symlink_to("../run/resolv.conf")

    authorities = sorted(root.glob("usr/share/ca-certificates/mozilla/*.crt"))
    bundle = b"".join(file.read_bytes().rstrip() + b"\n" for file in authorities)
    (root / "etc/ssl/certs/ca-certificates.crt").write_bytes(bundle)


def _link_busybox(root: Path) -> None:
    """BusyBox stands in only for a program that neither folder has."""
    for command in tools.run(root / "usr/bin/busybox", "--list-full").decode().split():
        link = root / "usr" / command.removeprefix("usr/")
        if not any(debian.is_there(root / folder / link.name) for folder in ("usr/bin", "usr/sbin")):
            link.symlink_to("../bin/busybox")
