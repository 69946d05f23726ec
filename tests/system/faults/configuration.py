"""FRR's configuration as a set of lines, and what a job must make of it, worked out without the product.

A line is a tuple: its sections, and then its text. Settings map the start of a line to the rest of it, so
that one value displaces another.
"""

_BGP = "router bgp 65000"
_FAMILY = (_BGP, "address-family ipv4 unicast")
_THEIR_MAP = "route-map THEIRS permit 10"
PEER_SECRET = "{{ secrets.peer }}"

# What others have put there.
FOREIGN = {
    ("ip route 203.0.113.0/24",): "blackhole",
    ("ip prefix-list SHARED seq 5",): "permit 172.20.0.0/16",
    ("ip prefix-list SHARED seq 50",): "deny any",
    (_THEIR_MAP, "set local-preference"): "50",
    (_THEIR_MAP, "set metric"): "7",
    (_BGP, "bgp router-id"): "192.0.2.200",
    (_BGP, "neighbor 192.0.2.50 remote-as"): "64500",
    (_BGP, "neighbor 192.0.2.50 description"): "their peer",
    (*_FAMILY, "network 203.0.113.0/24"): "",
}
# Every job has these, and an update changes them.
_CERTAIN = {
    ("ip prefix-list EDGE seq 5",): ("permit 10.0.0.0/8", "permit 10.0.0.0/9"),
    (_BGP, "neighbor 192.0.2.9 remote-as"): ("65001", "65002"),
}
_POSSIBLE = {
    ("ip prefix-list EDGE seq 10",): ("permit 172.16.0.0/12", "deny any"),
    ("ip prefix-list SHARED seq 5",): ("permit 172.20.0.0/16", "permit 172.21.0.0/16"),
    ("ip route 10.60.0.0/16",): ("blackhole", "reject"),
    ("ip route 10.61.0.0/16",): ("blackhole",),
    ("ip route 203.0.113.0/24",): ("blackhole",),
    ("route-map OURS permit 10", "set metric"): ("10", "20"),
    (_THEIR_MAP, "set local-preference"): ("200", "300"),
    (_BGP, "neighbor 192.0.2.9 password"): (PEER_SECRET,),
    (_BGP, "neighbor 192.0.2.9 timers"): ("5 15", "4 12"),
    (_BGP, "neighbor 192.0.2.10 remote-as"): ("65010",),
    (_BGP, "neighbor 192.0.2.50 description"): ("our peer", "a shared peer"),
    (*_FAMILY, "network 10.60.0.0/16"): ("",),
}
_NO_SETTINGS = ("!", "exit", "end", "Building configuration", "Current configuration")


def drawn(chance, edition):
    """A job's settings. The editions 0 and 1 always differ."""
    settings = {start: values[edition] for start, values in _CERTAIN.items()}
    for start, values in _POSSIBLE.items():
        if chance.random() < 0.6:
            settings[start] = chance.choice(values)
    return settings


def long_lists(edition):
    """Enough to add, and to remove, for `ensure` to send lines ahead."""
    numbers = range(40 * edition, 40 * edition + 50)
    return {(f"bgp community-list standard L{number} seq 5",): f"permit 65000:{number}" for number in numbers}


def of_row(number):
    """The settings of a fleet's row, on a router that the rows share."""
    return {
        (f"ip route 10.{number}.0.0/16",): "blackhole",
        (_BGP, f"neighbor 192.0.2.{number} remote-as"): "65001",
    }


def split(settings):
    """Those outside BGP, and those inside."""
    inside = {start: rest for start, rest in settings.items() if start[0] == _BGP}
    return {start: rest for start, rest in settings.items() if start not in inside}, inside


def lines_of(settings):
    """With the lines that open their sections, in an order that FRR takes."""
    lines = {}
    for (*sections, start), rest in settings.items():
        line = (*sections, f"{start} {rest}".strip())
        lines |= dict.fromkeys(line[:depth] for depth in range(1, len(line) + 1))
    return list(lines)


def text_of(settings):
    return [" " * (len(line) - 1) + line[-1] for line in lines_of(settings)]


def parse(text):
    lines, line = set(), ()
    for written in text.splitlines():
        words = written.strip()
        if words and not words.startswith(_NO_SETTINGS):
            depth = len(written) - len(written.lstrip())
            line = (*line[:depth], words)
            lines.add(line)
    return frozenset(lines)


def difference(found, expected):
    """In words. Empty if there is none."""
    parts = []
    for verb, lines in (("lacks", expected - found), ("also has", found - expected)):
        if lines:
            parts.append(f"{verb} `{' / '.join(min(lines))}` ({len(lines)} in all)")
    return " and ".join(parts)
