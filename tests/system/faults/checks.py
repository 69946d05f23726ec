"""What must hold whatever has gone wrong. Each check yields its complaints."""

import base64
import os

from tests.system.faults.site import ROUTER_LINES


def slack():
    """The launcher's grace of 3 s, and the time to start and end, which is longer on a crowded machine."""
    return 3 + max(5, 2 * os.getloadavg()[0] / os.cpu_count())


def rows_of(site, result):
    return zip(site.users, result.get("rows") or [result], strict=True)


def false_success(site, result):
    whole = result["status"] == "SUCCESS"
    for user, row in rows_of(site, result):
        if whole and row["status"] != "SUCCESS":
            yield f"false success: the row of {user.name} is {row['status']}"
        done = {step["name"] for step in row["steps"] if whole or step["status"] == "done"}
        effects = {
            "count": lambda user=user: site.runs(user, "count"),
            "mint": lambda user=user: site.has_token(user),
            "password": lambda user=user: not site.world.opens(user, user.password),
        }
        for step, is_there in effects.items():
            if step in done and not is_there():
                yield f"false success: '{step}' has had no effect for {user.name}"
        if whole and (site.password(user) == user.password or site.password(user, ".pending")):
            yield f"false success: the rotation for {user.name} is not finished"
    if whole and site.plan.shape == "one":
        router = site.world.router
        for name, text in (("running", router.running()), ("saved", router.saved())):
            if not all(line in text for line in (*ROUTER_LINES, f"password {site.peer}")):
                yield f"false success: the router's {name} configuration lacks a line"


def hang(seconds, allowed):
    if seconds > allowed + slack():
        yield f"hang: it took {seconds:.0f} s, and had {allowed} s"


def left_behind(world, cli, tokens, may_last):
    """`may_last` is for a token that nobody could revoke: it must expire with the run."""
    if world.workers() or cli.workers():
        yield "left behind: a worker, or its folder"
    for token in tokens:
        if (left := world.seconds_left(token)) is not None and (may_last is None or left > may_last):
            yield f"left behind: a Vault token, good for {left} s"


def run_twice(site, results, chosen):
    """`chosen` has a (user, step) for each repeat that the operator has asked for."""
    announced = list(chosen)
    for result in results:
        for user, row in rows_of(site, result):
            announced += [(user, step["name"]) for step in row["steps"] if "repeated" in step.get("note", "")]
    for user in site.users:
        for step in ("count", "mint"):
            if (count := len(site.runs(user, step))) > 1 + announced.count((user, step)):
                yield f"run twice: '{step}' ran {count} times for {user.name}"


def locked_out(site, *, settled):
    """Until a rotation is settled, the value that opens the appliance may be the pending one."""
    for user in site.users:
        stored = [site.password(user), *([] if settled else [site.password(user, ".pending")])]
        if not any(site.world.opens(user, password) for password in stored if password):
            yield f"locked out: no stored password opens {user.name}"


def leak(secrets, places):
    for name, data in places.items():
        for secret in map(str.encode, secrets):
            forms = (secret[:12], secret[-12:], secret.hex().encode(), base64.b64encode(secret)[:16])
            if any(form in data for form in forms):
                yield f"leak: a secret is in {name}"
