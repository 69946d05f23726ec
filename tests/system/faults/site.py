"""One run's accounts, files and secrets, and their real state, which is read without the product."""

import os
import secrets
import shutil
from contextlib import suppress

import hvac

from tests.system.faults import configuration
from tests.system.faults.appliances import logs_in

KEY_TEXT = f"the key is {configuration.PEER_SECRET}, and no other"
_OLD_FILE = b"the version that was there before"
# More than is sent in a few round trips.
_IMAGE_BYTES = 300_000
# Neither command is idempotent, and each leaves a line for every time that it has run.
_SCRIPTS = {
    "count": 'echo ran >> tally/count; echo "the key is $1"; . ./count.extra',
    "mint": 't=$(od -An -N12 -tx1 /dev/urandom | tr -d " "); echo $t >> tally/mint;'
    " echo token=$t; . ./mint.extra",
    ".profile": ". ./login.extra",
    **dict.fromkeys(["count.extra", "mint.extra", "login.extra"], ""),
    **dict.fromkeys(["tally/count", "tally/mint"], ""),
}


class Site:
    def __init__(self, world, plan, folder):
        self.world, self.plan = world, plan
        self.files = world.store_disk.folder / "secrets"
        self.files.mkdir()
        self._path = f"net/{secrets.token_hex(4)}"
        self.peer = secrets.token_hex(9)
        self.put("peer", self.peer)
        self.put("router", world.router.password)
        key = KEY_TEXT.replace(configuration.PEER_SECRET, self.peer)
        contents = {"key": key.encode(), "image": os.urandom(_IMAGE_BYTES)}
        self.uploads = {name: data for name, data in contents.items() if name in plan.steps}
        self.old_upload = _OLD_FILE if plan.replaces else None
        shared = secrets.token_hex(9) if plan.job == "shared fleet" else None
        self.users = [world.host.user(shared) for _ in range(3 if plan.is_fleet else 1)]
        for user in self.users:
            self.put(self.admin(user.name), user.password)
            self._furnish(user, folder / user.name)
        if plan.has_router:
            world.router.reset()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for folder in (self.files, *(user.home for user in self.users)):
            shutil.rmtree(folder)

    def _furnish(self, user, tally):
        """The tally is on another disk, so that it counts while the host's is full."""
        tally.mkdir()
        (user.home / "tally").symlink_to(tally)
        (user.home / "files").mkdir()
        for name, text in _SCRIPTS.items():
            (user.home / name).write_text(text)
        for name in self.uploads if self.old_upload else ():
            (user.home / "files" / name).write_bytes(self.old_upload)
        owner = user.home.stat().st_uid
        for file in (*user.home.rglob("*"), *tally.iterdir()):
            os.chown(file, owner, owner)

    def put(self, name, value):
        if self.plan.store == "vault":
            self.world.vault.put(f"{self._path}/{name}", value=value)
        else:
            (self.files / name).write_text(value)

    def stored(self, name, suffix=""):
        with suppress(FileNotFoundError, TypeError, hvac.exceptions.InvalidPath):
            if self.plan.store == "vault":
                return self.world.vault.get(f"{self._path}/{name}").get(f"value{suffix}")
            return (self.files / f"{name}{suffix}").read_text()
        return None

    def reference(self, name):
        if self.plan.store == "vault":
            return f"vault:secret/{self._path}/{name}#value"
        return f"file:{self.files}/{name}"

    def admin(self, username):
        return "admin" if self.plan.job == "shared fleet" else f"admin-{username}"

    def password(self, user, suffix=""):
        return self.stored(self.admin(user.name), suffix)

    def opens(self, user, password):
        return bool(password) and logs_in(self.world.host.ssh_port, user.name, password)

    def runs(self, user, step):
        return (user.home / "tally" / step).read_text().split()

    def has_token(self, user):
        return [self.stored(f"token-{user.name}")] == self.runs(user, "mint")[-1:]

    def uploaded(self, user):
        """All that is in the folder, by name."""
        found = {}
        for file in (user.home / "files").iterdir():
            with suppress(FileNotFoundError):  # The server's shell may be removing a draft.
                found[file.name] = file.read_bytes()
        return found

    def configured(self, settings):
        """The router's lines, once a job has put these settings over the others'."""
        settings = {
            start: rest.replace(configuration.PEER_SECRET, self.peer) for start, rest in settings.items()
        }
        return self.world.router.bare | set(configuration.lines_of(configuration.FOREIGN | settings))

    def number_of(self, user):
        return 100 + int(user.name[1:]) % 100

    def secrets(self):
        found = {self.peer, self.world.router.password}
        for user in self.users:
            found |= {user.password, self.password(user), self.password(user, ".pending")}
            found |= set(self.runs(user, "mint"))
        return found - {None}
