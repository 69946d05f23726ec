"""What must hold whatever has gone wrong. Each check yields its complaints, which start with its name."""

import base64
import os

from tests.system.faults import configuration
from tests.system.faults.appliances import logs_in

_DECLARING = ("lists", "peer", "refused", "withdraw")


def slack():
    """The launcher's grace of 3 s, and the time to start and end, which is longer on a crowded machine."""
    return 3 + max(5, 2 * os.getloadavg()[0] / os.cpu_count())


def rows_of(site, result):
    return zip(site.users, result.get("rows") or [result], strict=True)


def false_success(site, result):
    """On the host, for each step that the result calls done."""
    whole = result["status"] == "SUCCESS"
    for user, row in rows_of(site, result):
        if whole and row["status"] != "SUCCESS":
            yield f"false success: the row of {user.name} is {row['status']}"
        done = {step["name"] for step in row["steps"] if step["status"] == "done"}
        for step in site.plan.steps if whole else done:
            if not _has_had_effect(site, user, step):
                yield f"false success: '{step}' has had no effect for {user.name}"
        is_rotated = site.password(user) != user.password and not site.password(user, ".pending")
        if whole and "password" in site.plan.steps and not is_rotated:
            yield f"false success: the rotation for {user.name} is not finished"


def _has_had_effect(site, user, step):
    if step == "count":
        return bool(site.runs(user, step))
    if step == "mint":
        return site.has_token(user)
    if step == "password":
        return not site.opens(user, user.password)
    return site.uploaded(user).get(step) == site.uploads.get(step)


def wrong_configuration(running, saved, expected):
    for name, lines in (("running", running), ("saved", saved)):
        if difference := configuration.difference(lines, expected):
            yield f"wrong configuration: the {name} one {difference}"


def false_undo(result, running, saved, before, *, has_restarted):
    """Where a failure says that nothing of it is left."""
    steps = [step for step in result["steps"] if step["name"] in _DECLARING]
    if not steps or not all(map(_has_left_nothing, steps)):
        return
    saves = {step["status"] for step in result["steps"] if step["name"] == "save"}
    has_ended = result["error"] in ("rejected", "expectation_failed") and saves <= {"done", "not_run"}
    claims_saved = has_ended and "not saved" not in result["reason"]
    # A restart brings a saved change back, if the run has been cut off before it could save the undo.
    may_be_back = has_restarted and saved != before and not claims_saved
    if running != before and not may_be_back:
        yield f"false undo: the running configuration {configuration.difference(running, before)}"
    if saved != before and claims_saved:
        yield f"false undo: the saved configuration {configuration.difference(saved, before)}"


def _has_left_nothing(step):
    is_taken_back = step.get("note", "").startswith(("undone", "nothing was sent", "no change"))
    return is_taken_back or step["status"] in ("undone", "not_run", "skipped")


def damage(running, saved, wholes, excused):
    """Even after a failure. `wholes` are the configurations before and after each change."""
    if lost := frozenset.intersection(*wholes) - running:
        yield f"damage: the running configuration {configuration.difference(frozenset(), lost)}"
    if saved not in wholes and saved != excused:
        nearest = min(wholes, key=lambda whole: len(whole ^ saved))
        yield f"damage: the saved configuration {configuration.difference(saved, nearest)}"


def broken_upload(site, *, settled):
    for user in site.users:
        found = site.uploaded(user)
        for name, data in site.uploads.items():
            if found.pop(name, None) not in (data, site.old_upload):
                yield f"broken upload: '{name}' of {user.name} is neither the old file nor the new"
        if settled and found:
            yield f"broken upload: {user.name} is left with {min(found)}"


def hang(seconds, allowed):
    if seconds > allowed + slack():
        yield f"hang: it took {seconds:.0f} s, and had {allowed} s"


def left_behind(world, cli, tokens):
    """`tokens` has how long each may last: 0, unless nobody could revoke it."""
    if world.workers() or cli.workers():
        yield "left behind: a worker, or its folder"
    for token, may_last in tokens.items():
        if (left := world.seconds_left(token)) is not None and left >= may_last:
            yield f"left behind: a Vault token, good for {left} s"


def run_twice(site, allowed):
    """`allowed` has the count for each (user, step) that the operator has had repeated."""
    for user in site.users:
        for step in ("count", "mint"):
            if (count := len(site.runs(user, step))) > allowed.get((user, step), 1):
                yield f"run twice: '{step}' ran {count} times for {user.name}"


def locked_out(site, *, settled):
    """Until a rotation is settled, the value that opens the appliance may be the pending one."""
    for user in site.users if site.plan.has_host else ():
        stored = [site.password(user), *([] if settled else [site.password(user, ".pending")])]
        if not any(site.opens(user, password) for password in stored):
            yield f"locked out: no stored password opens {user.name}"
    router = site.world.router
    is_due = settled and site.plan.has_router
    if is_due and not logs_in(router.ssh_port, router.username, site.stored("router")):
        yield "locked out: the stored password does not open the router"


def leak(secrets, places):
    for name, data in places.items():
        for secret in map(str.encode, secrets):
            forms = (secret[:12], secret[-12:], secret.hex().encode(), base64.b64encode(secret)[:16])
            if any(form in data for form in forms):
                yield f"leak: a secret is in {name}"
