"""A real bash or dash on a terminal, for the `linux` driver, with no login before it."""

import itertools
import json
import re

from tests.lab import parts

PROGRAMS = ("cat", "cp", "grep", "head", "mkdir", "sed", "stty", "touch", "tr", "yes")


class Shell:
    """Call it with a job's steps. `X` and `Y` in them stand for the inputs `x` and `y`."""

    def __init__(self, direct, name):
        self._direct = direct
        self._numbers = itertools.count()
        self._programs = direct.folder / "bin"
        self._programs.mkdir()
        # The driver takes bash if it finds one.
        links = {program: program for program in (*PROGRAMS, name)} | {"sh": "dash"}
        for link, program in links.items():
            (self._programs / link).symlink_to(parts.program(program, "apt-get install bash dash coreutils"))
        self.name = name
        self.driver = "linux"

    def __call__(self, *steps, kind="string", **inputs):
        self.folder = self._direct.folder / str(next(self._numbers))
        self.folder.mkdir()
        start = f"cd {self.folder}; PATH={self._programs}; stty sane; export PS1='$ '; exec sh -i"
        command = [str(self._programs / "sh"), "-c", start]
        job = {
            "version": 1,
            "timeout": "20s",
            "inputs": {name: {"type": kind, "default": ""} for name in inputs},
            "appliances": {"host": {"driver": self.driver, "transport": "command", "command": command}},
            "steps": steps,
        }
        text = re.sub(r"X|Y", lambda found: f"{{{{ inputs.{found[0].lower()} }}}}", json.dumps(job["steps"]))
        done = self._direct(json.dumps(job | {"steps": json.loads(text)}), inputs=inputs)
        assert "RAN" not in self.files, "a value was run"
        return done

    @property
    def files(self):
        return {file.name: file.read_text() for file in self.folder.iterdir() if file.is_file()}
