"""`image build --apt`."""

import os
import re
from unittest.mock import patch

import pytest

from bootstrapper._control.image.apt import link_alternatives
from bootstrapper._control.image.build import build_image
from bootstrapper._control.launchers.host.qemu import qemu_command
from bootstrapper._shared.errors import Mistake
from tests.control.image.guests import boot, report, reports
from tests.lab import images, parts
from tests.lab.network import isolated_network

PACKAGES = [
    "bash",
    "curl",
    "gawk",
    "git",
    "iproute2",
    "jq",
    "openssh-client",
    "python3-six",
    "sshpass",
    "wget",
]
# A command, and what its output must hold.
PROBES = {
    "bash": ("bash -c 'cat <(echo ${BASH_VERSION:+works})'", "works"),
    "curl": ("curl -sS file:///etc/hosts", "localhost"),
    "git": (
        "git init -q a && git -C a -c user.name=a -c user.email=a commit --allow-empty -m one",
        "root-commit",
    ),
    "jq": ("echo '[20, 22]' | jq add", "42"),
    "sshpass": (
        "sshpass -p word sh -c 'printf assword: >/dev/tty; read x </dev/tty; echo got $x'",
        "got word",
    ),
    "etc": ("ssh -G host", "hashknownhosts yes"),
    "alternative": ("awk --version", "GNU Awk"),
    "shadowed": ("wget --version", "GNU Wget"),
    "network": ("ip -json -4 address", '"local":"10.0.2.15"'),
    "library": ("python3 -c 'import ctypes.util as u; print(u.find_library(\"crypto\"))'", "libcrypto.so.3"),
    "bytecode": ("ls /usr/lib/python3/dist-packages/__pycache__", "six.cpython"),
}


@pytest.mark.parametrize(
    "package", ["", "-oDebug=1", "--help", "a,b", "a b", "./a.deb", "?essential", "libc6-"]
)
def test_what_is_no_name_is_refused_before_any_work(tmp_path, monkeypatch, package):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(Mistake, match="give the name of one Debian package"):
        build_image(tmp_path / "worker.qcow2", print, debian_packages=[package])
    assert not list(tmp_path.iterdir())


def test_the_best_alternative_that_is_there_is_linked_and_only_inside_the_tree(tmp_path):
    root, outside = tmp_path / "root", tmp_path / "outside"
    (root / "bin").mkdir(parents=True)
    outside.mkdir()
    (root / "out").symlink_to(outside)
    for name in ["mawk", "gawk"]:
        (root / "bin" / name).touch()
    scripts = [
        "update-alternatives --install /bin/awk awk /bin/mawk 5",
        'update-alternatives --quiet --install "/bin/awk" awk /bin/gawk 10 \\\n'
        " --slave /bin/nawk nawk /bin/gawk",
        "update-alternatives --install /bin/awk awk /bin/absent 99",
        "update-alternatives --install /out/awk awk /bin/gawk 1",
        "update-alternatives --install /bin/$name $name /bin/gawk 1",
    ]
    link_alternatives(root, scripts)
    links = {path.name: str(path.readlink()) for path in (root / "bin").iterdir() if path.is_symlink()}
    assert links == {"awk": "/bin/gawk", "nawk": "/bin/gawk"}
    assert not list(outside.iterdir())


@pytest.mark.vm
@pytest.mark.timeout(300)
def test_an_unknown_package_is_named_even_if_it_would_match_as_a_pattern(cli):
    images.require_tools()
    cli.environment["XDG_CACHE_HOME"] = str(cli.folder / "cache")
    built = cli("image", "build", "--apt", "jq", "--apt", "ssh.ass")
    assert built.code == 2
    assert "Debian trixie has no package called ssh.ass\n" in built.err


@pytest.mark.vm
@pytest.mark.long
@pytest.mark.timeout(900)
def test_common_packages_work_and_bring_nothing_of_the_build_machine(tmp_path):
    images.require_tools()
    image = tmp_path / "worker.qcow2"
    with patch.dict(os.environ, XDG_CACHE_HOME=str(parts.CACHE)):
        build_image(image, print, debian_packages=PACKAGES)
        said = []
        build_image(image, said.append, debian_packages=PACKAGES[::-1])
    assert "Fetching Debian trixie" not in said

    commands = {name: command for name, (command, _) in PROBES.items()}
    script = report(**commands, files="find /etc /var ! -type d", resolver="cat /etc/resolv.conf")
    with isolated_network():
        seen = reports(boot(qemu_command(name="w", image=image, folder=tmp_path, user_data=script)))
    assert {name: seen[name] for name, (_, words) in PROBES.items() if words not in seen[name]} == {}
    assert seen["resolver"] == "nameserver 10.0.2.3"
    unwanted = r"\S*(?:mmdebstrap|sources\.list|/etc/hostname|machine-id|/var/cache|/var/lib/apt|/var/log)\S*"
    assert re.findall(unwanted, seen["files"]) == []
