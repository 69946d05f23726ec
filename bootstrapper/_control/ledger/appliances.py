"""What the ledger knows about each appliance. It is kept under each of the appliance's addresses."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from msgspec import json
from msgspec.structs import replace

from bootstrapper._control.ledger.database import Database
from bootstrapper._control.ledger.states import LedgerStates, located_at
from bootstrapper._control.ledger.subject import LastRun
from bootstrapper._shared.protocol.events import Leftover

_TABLES = ("host_keys", "leftovers", "logins", "places")
_LAST_RUN = json.Decoder(LastRun)
# As an operand, this is the members of a JSON list.
_LISTED = "(SELECT value FROM json_each(?))"


def as_text(value: object) -> str:
    return json.encode(value).decode()


class ApplianceRecords:
    """Whoever changes anything does so within one of the database's transactions."""

    def __init__(self, database: Database) -> None:
        self._execute = database.execute
        self._states = LedgerStates(database)

    def addresses_of(self, name: str) -> list[str]:
        """As a worker has last resolved it."""
        return self._column("SELECT address FROM names WHERE name = ? ORDER BY address", name)

    def set_addresses(self, name: str, addresses: Iterable[str]) -> None:
        self._execute("DELETE FROM names WHERE name = ?", (name,))
        for address in addresses:
            self._execute("INSERT INTO names VALUES (?, ?)", (name, address))

    def host_key(self, addresses: Sequence[str], port: int) -> str | None:
        query = "SELECT fingerprint FROM host_keys WHERE address = ? AND port = ?"
        return next(chain.from_iterable(self._column(query, each, port) for each in addresses), None)

    def set_host_key(self, addresses: Sequence[str], port: int, fingerprint: str) -> None:
        for address in addresses:
            self._execute("INSERT OR REPLACE INTO host_keys VALUES (?, ?, ?)", (address, port, fingerprint))

    def leftovers(self) -> dict[str, list[Leftover]]:
        """There are few, since each is dropped once it is saved or gone."""
        found: dict[str, list[Leftover]] = {}
        for address, text in self._execute("SELECT address, leftover FROM leftovers ORDER BY rowid"):
            found.setdefault(address, []).append(json.decode(text, type=Leftover))
        return found

    def set_leftover(self, addresses: Sequence[str], leftover: Leftover) -> None:
        self._execute("UPDATE leftovers SET leftover = ? WHERE id = ?", (as_text(leftover), leftover.id))
        for address in addresses:
            row = (address, leftover.id, as_text(leftover))
            self._execute("INSERT OR IGNORE INTO leftovers VALUES (?, ?, ?)", row)

    def drop_leftover(self, leftover_id: str) -> None:
        self._execute("DELETE FROM leftovers WHERE id = ?", (leftover_id,))

    def users_of(self, reference: str) -> list[str]:
        """The appliances on which a secret is a password."""
        return self._column("SELECT DISTINCT address FROM logins WHERE reference = ?", reference)

    def add_login(self, addresses: Sequence[str], username: str, reference: str, *, replaces: bool) -> None:
        if replaces:
            query = f"DELETE FROM logins WHERE address IN {_LISTED} AND username = ?"
            self._execute(query, (as_text(addresses), username))
        # A name's last address is the one that its other names have too.
        self._execute("INSERT OR IGNORE INTO logins VALUES (?, ?, ?)", (addresses[-1], username, reference))

    def last_run(self, thing: str) -> LastRun | None:
        return next(iter(self._last_runs("id = ?", thing)), None)

    def last_runs_of_member(self, job: str, member: str) -> list[LastRun]:
        return self._last_runs("member = ? AND job = ?", member, job)

    def last_runs_of_other_members(self, job: str, member: str) -> list[LastRun]:
        """Those of the same watch that have not begun to leave."""
        watch = member.partition(":")[0]
        # A semicolon is the character after a colon, so the index finds all that start so.
        of_watch = "member > ?1 || ':' AND member < ?1 || ';' AND member != ?2 AND job = ?3"
        stays = (
            "coalesce(json_extract(last_run, '$.is_deleted'), json_extract(last_run, '$.is_leaving')) IS NULL"
        )
        return self._last_runs(f"{of_watch} AND {stays}", watch, member, job)

    def last_runs_at(self, job: str, addresses: Sequence[str]) -> list[LastRun]:
        things = f"SELECT thing FROM places WHERE address IN {_LISTED} AND job = ?"
        return self._last_runs(f"id IN ({things})", as_text(addresses), job)

    def count_at(self, job: str, addresses: Sequence[str]) -> int:
        query = f"SELECT count(*) FROM places WHERE address IN {_LISTED} AND job = ?"
        return int(self._column(query, as_text(addresses), job)[0])

    def set_last_run(self, last: LastRun) -> None:
        self._execute("DELETE FROM last_runs WHERE id = ?", (last.id,))
        places = {each for name in last.addresses.keys() - last.forgotten for each in last.addresses[name]}
        if places:
            row = (last.id, last.job, last.member, as_text(last))
            self._execute("INSERT INTO last_runs VALUES (?, ?, ?, ?)", row)
        for address in places:
            self._execute("INSERT INTO places VALUES (?, ?, ?)", (address, last.job, last.id))

    def vacate(self, former: Sequence[str], present: Sequence[str]) -> None:
        """An appliance has moved. The next one from the factory may come to where it was."""
        own = f"SELECT fingerprint FROM host_keys WHERE address IN {_LISTED}"
        query = f"DELETE FROM host_keys WHERE address IN {_LISTED} AND fingerprint IN ({own})"
        self._execute(query, (as_text(former), as_text(present)))
        self._execute(f"DELETE FROM logins WHERE address IN {_LISTED}", (as_text(former),))

    def known_at(self, host: str) -> list[str]:
        """The addresses in the record that are `host`, at any port and behind any jump host."""
        known = " UNION ".join(f"SELECT address FROM {table}" for table in _TABLES)
        known += " UNION SELECT value FROM states, json_each(owner, '$.addresses')"
        starts = "instr(address, ?1 || ':') = 1 OR instr(address, ?1 || ' via ') = 1"
        condition = f"address = ?1 OR instr(address, '[' || ?1 || ']:') = 1 OR ({starts})"
        found = self._column(f"SELECT address FROM ({known}) WHERE {condition}", host)
        # One IPv6 address may start with another.
        return [each for each in found if ":" not in host or not each.startswith(f"{host}:")]

    def forget_machine(self, host: str) -> None:
        """At any port. What jobs have made there stays, since the machine before may be yet to leave."""
        listed = self.with_names(self.known_at(host))
        for table in ("host_keys", "leftovers", "logins"):
            self._execute(f"DELETE FROM {table} WHERE address IN {_LISTED}", (listed,))
        # But what the member before has declared on itself is not on this machine.
        owners = located_at(self._states, json.decode(listed))
        self._states.drop([each.id for each in owners if each.member and host in each.inputs.values()])

    def forget(self, addresses: Iterable[str]) -> None:
        """What a job has made on other appliances too stays, so that it can be deleted there."""
        listed = self.with_names(addresses)
        gone = set(json.decode(listed))
        for last in self._last_runs(f"id IN (SELECT thing FROM places WHERE address IN {_LISTED})", listed):
            names = {name for name, own in last.addresses.items() if gone.intersection(own)}
            self.set_last_run(replace(last, forgotten=sorted(names.union(last.forgotten))))
        self._states.drop([owner.id for owner in located_at(self._states, gone)])
        for table in (*_TABLES, "names"):
            self._execute(f"DELETE FROM {table} WHERE address IN {_LISTED}", (listed,))

    def with_names(self, addresses: Iterable[str]) -> str:
        """As a JSON list, with the addresses that these names have, and the names that those have."""
        found = set(addresses)
        found.update(self._column(f"SELECT address FROM names WHERE name IN {_LISTED}", as_text(found)))
        found.update(self._column(f"SELECT name FROM names WHERE address IN {_LISTED}", as_text(found)))
        return as_text(sorted(found))

    def _last_runs(self, condition: str, *parameters: str) -> list[LastRun]:
        """The newest first."""
        query = f"SELECT last_run FROM last_runs WHERE {condition} ORDER BY rowid DESC"
        return [_LAST_RUN.decode(text) for text in self._column(query, *parameters)]

    def _column(self, query: str, *parameters: str | int) -> list[Any]:
        return [value for (value,) in self._execute(query, parameters)]
