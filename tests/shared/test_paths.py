"""The operator's folders, which are the same on every system."""

import subprocess
import sys

import pytest

FOLDERS = [
    ("home()", "XDG_STATE_HOME", ".local/state"),
    ("config_folder()", "XDG_CONFIG_HOME", ".config"),
    ("xdg_folder('cache')", "XDG_CACHE_HOME", ".cache"),
]


@pytest.mark.parametrize("platform", ["linux", "darwin"])
@pytest.mark.parametrize("value", [None, "", "relative", "{home}/chosen"])
def test_only_an_absolute_xdg_variable_moves_a_folder(tmp_path, platform, value):
    environment = {"HOME": str(tmp_path)}
    if value is not None:
        environment |= {variable: value.format(home=tmp_path) for _, variable, _ in FOLDERS}
    code = f"import sys; from bootstrapper._shared import paths; sys.platform = {platform!r}"
    code += "".join(f"; print(paths.{call})" for call, _, _ in FOLDERS)
    found = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    parents = ["chosen" if value == "{home}/chosen" else default for _, _, default in FOLDERS]
    assert found.splitlines() == [f"{tmp_path}/{parent}/bootstrapper" for parent in parents]
    assert not any(tmp_path.iterdir())
