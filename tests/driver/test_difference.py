import pytest

from bootstrapper._driver.command_line.difference import difference

SHOWN = """\
hostname a
config policy
    edit 1
        set action accept
    next
    edit 2
        set action deny
    next
end
list P seq 5 permit any
"""


@pytest.mark.parametrize(
    ("wanted", "changes"),
    [
        ("hostname  a\nlist P permit any\nno list Q", []),
        ("config policy\n  edit 2\n    set action deny\n  next\nend", []),
        ("config policy\nedit 2\nset action deny\nnext\nedit 1\nset action accept\nend\nhostname a", []),
        (
            "config policy\n edit 2\n  set action accept",
            ["  config policy", "      edit 2", "+   set action accept"],
        ),
        ("config policy\nedit 1\nnext\nedit 3\nset action accept", ["+ edit 3", "+ set action accept"]),
        ("no list P", ["- list P seq 5 permit any"]),
    ],
)
def test_a_line_counts_only_in_its_own_section(wanted, changes):
    assert difference(wanted.split("\n"), SHOWN.split("\n"), "no", r" seq \d+") == changes
