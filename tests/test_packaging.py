"""The package as users install it, outside the checkout. These tests download its dependencies."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import grimp
import pytest

from tests.lab import command, parts
from tests.lab.frr import Router
from tests.lab.network import isolated_network

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]


def run(*arguments, **options):
    done = subprocess.run(arguments, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def python(version):
    """The running one, one on the PATH, or one that `make pythons` has installed."""
    if version == "{}.{}".format(*sys.version_info):
        return sys.executable
    for candidate in (parts.CACHE / f"python{version}/bin/python", shutil.which(f"python{version}")):
        if candidate and Path(candidate).exists() and not subprocess.call([candidate, "-c", ""]):
            return candidate
    return parts.missing(f"needs Python {version}: make pythons, which needs micromamba")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree, so that the tests see what is not committed yet."""
    copy = tmp_path_factory.mktemp("repository")
    git = parts.program("git", "apt-get install git")
    for name in run(git, "ls-files", "-z", "-co", "--exclude-standard", cwd=parts.CHECKOUT).split("\0"):
        if (parts.CHECKOUT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(parts.CHECKOUT / name, copy / name)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for arguments in (("init",), ("add", "."), (*identity, "commit", "-m", "all")):
        run(git, *arguments, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=repository)
    [built] = (repository / "dist").glob("*.whl")
    return built


def test_the_wheel_has_everything_under_one_name(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"bootstrapper"}
    assert {"bootstrapper/drivers/frr/driver.yaml", "bootstrapper/images/recipe.toml"} <= set(names)


@pytest.mark.parametrize(("version", "source"), [("3.11", "git"), ("3.12", "wheel"), ("3.13", "wheel")])
def test_an_installation_runs_the_demo_and_a_real_job(repository, wheel, cli, monkeypatch, version, source):
    environment = cli.folder / "venv"
    run(python(version), repository / "scripts/make_venv.py", environment)
    run(environment / "bin/pip", "install", wheel if source == "wheel" else f"git+file://{repository}")
    monkeypatch.setattr(command, "PROGRAM", environment / "bin/bootstrapper")
    [example] = environment.glob("lib/*/site-packages/bootstrapper/templates/jobs/edge-router.yaml")

    assert cli("demo", "--json").succeeded().json["outputs"]["hostname"] == "edge1"
    with isolated_network(), Router() as router:
        cli.environment["ROUTER_PASSWORD"] = router.password
        cli("run", example, "-i", "address=127.0.0.1", "-i", "port=2222").succeeded()
        assert "router bgp 65000" in router.saved()


def test_the_plugin_runs_in_an_old_heat_on_python_3_10(repository, tmp_path):
    """It is installed as the manual says, but into an environment on top of Heat's, which stays clean."""
    heat = parts.CACHE / "old-heat"
    if not (heat / "installed").exists():
        parts.missing("needs Heat on Python 3.10: make pythons, which needs micromamba")
    environment, packages = tmp_path / "venv", "lib/python3.10/site-packages"
    run(python("3.10"), "-m", "venv", environment)
    (environment / packages / "heat.pth").write_text(str(heat / packages))
    run(environment / "bin/pip", "install", "--no-deps", ".", "msgspec", cwd=repository)
    run(environment / "bin/pip", "install", "pytest")

    shutil.copytree(repository / "tests", tmp_path / "tests")
    graph = grimp.build_graph("bootstrapper", cache_dir=None)
    modules = " ".join(sorted(graph.find_upstream_modules("bootstrapper.heat")))
    run(
        *(environment / "bin/python", "-m", "pytest", "--noconftest", "-p", "tests.lab.old_heat.fixtures"),
        *("tests/lab/old_heat/checks.py", "tests/control/heat"),
        cwd=tmp_path,
        env=os.environ | {"PLUGIN_MODULES": modules, "WORKER_PYTHON": sys.executable},
    )


def test_on_python_3_10_all_of_it_installs_and_the_command_says_what_it_needs(wheel, tmp_path):
    run(python("3.10"), "-m", "venv", tmp_path)
    run(tmp_path / "bin/pip", "install", "--no-compile", wheel)
    done = subprocess.run([tmp_path / "bin/bootstrapper", "demo"], capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (2, "")
    assert "needs Python 3.11 or later" in line


def test_make_demo_sets_itself_up_without_root(repository):
    """With Debian's own Python, and ensurepip hidden, as it is without python3-venv."""
    parts.root("to act as another user")
    debian_python = Path("/usr/bin/python3")
    if not debian_python.exists():
        parts.missing("needs Debian's Python: apt-get install python3")
    folder = Path(run("mktemp", "-d", "-p", "/tmp").strip())
    try:
        run("git", "clone", repository, folder / "clone")
        (folder / "sitecustomize.py").write_text("import sys; sys.modules['ensurepip'] = None")
        run("chown", "-R", "nobody", folder)
        passed = {
            k: v for k, v in os.environ.items() if k.startswith(("PIP_", "SSL_")) or "proxy" in k.lower()
        }
        environment = {**passed, "HOME": str(folder), "PATH": "/usr/bin:/bin"}
        python = f"PYTHON=PYTHONPATH={folder} python3"
        assert "SUCCESS" in run("make", "demo", python, cwd=folder / "clone", user="nobody", env=environment)
    finally:
        shutil.rmtree(folder)
