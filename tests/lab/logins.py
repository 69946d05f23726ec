"""Ends the SSH logins to a `Router` or a `Machine` from its side, as a crash would."""

# One process may end by itself when another is killed, and `kill` fails for one that has ended.
KILL = 'for pid; do kill -9 "$pid" || [ ! -e "/proc/$pid" ] || exit; done'


def kill_logins(host, username):
    rows = map(str.split, host.inside("ps", "-o", "pid=,comm=", "-u", username).splitlines())
    servers = [pid for pid, name, *_ in rows if name.startswith("sshd")]
    assert servers, f"{username} is not logged in"
    host.inside("sh", "-c", KILL, "sh", *servers)
