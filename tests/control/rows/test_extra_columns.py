"""NetBox's export, `--ignore-extra` and `--encoding`."""

import pytest

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.rows import read_rows
from tests.control.rows.reading import NAME_AND_ADDRESS, job_with, read, refusal

JOB = job_with(f"{NAME_AND_ADDRESS}, rack: {{type: string, default: none}}")
EXPORT = """\
Name,Status,Tenant,Rack,IP Address,Serial number,IPv4 Address,IPv6 Address,Comments,Tags,Tags
e1,Active,,R1,192.0.2.1/24,1.23457E+11,192.0.2.1/24,,"# Notes

name,rack
Total: 2","a,b",
e2,Planned,#N/A,\N{EM DASH},2001:db8::2/64,,,2001:db8::2/64,,,
"""


def test_an_export_gives_names_and_addresses(notices):
    assert read(JOB, EXPORT, ignore_extra=True) == {
        "e1": {"name": "e1", "address": "192.0.2.1", "rack": "R1"},
        "e2": {"name": "e2", "address": "2001:db8::2", "rack": "none"},
    }
    assert "'Status', 'Tenant', 'Serial number', 'Comments', 'Tags'\n" in notices.text


def test_the_first_address_that_is_filled_counts():
    text = "Primary IPv6,Primary IPv4,Name\n2001:db8::1/64,192.0.2.1/24,a\n2001:db8::2/64,,b\n"
    assert [row["address"] for row in read(JOB, text).values()] == ["192.0.2.1", "2001:db8::2"]


def test_an_input_of_the_heading_keeps_the_prefix_length_unless_it_is_the_host():
    text = "IP Address\n192.0.2.1/24\n"
    both = job_with("address: string, ip_address: string")
    assert [*read(both, text).values()] == [{"address": "192.0.2.1", "ip_address": "192.0.2.1/24"}]
    assert list(read(job_with("ip_address: string", "{{ inputs.ip_address }}"), text)) == ["192.0.2.1"]
    assert list(read(job_with("address: string"), "address\n192.0.2.1/24\n")) == ["192.0.2.1/24"]


def test_only_the_command_advises_its_option():
    assert "rows:1: unknown input 'Status'" in refusal(JOB, EXPORT)
    assert "--ignore-extra" in refusal(JOB, EXPORT)
    with pytest.raises(Mistake, match="unknown input 'Status'") as caught:
        read_rows(EXPORT, JOB)
    assert "--" not in str(caught.value)


@pytest.mark.parametrize(
    "each",
    [
        "site,name,address,rak\nSpare:,e1,a,R1\n",
        '[{"site": {}, "name": "e1", "address": "a", "rak": "R1"}]',
        [{"site": None, "name": "e1", "address": "a", "rak": "R1"}],
    ],
)
def test_a_misspelt_column_is_reported_first(each, notices):
    assert read(JOB, each, ignore_extra=True)["e1"]["rack"] == "none"
    assert "no input of the job: 'rak' (did you mean 'rack'?), 'site'" in notices.text


@pytest.mark.parametrize(
    ("column", "hint"),
    [
        ("ansible_port", ""),
        ("Ansible Become", ""),
        ("ansible_usr", " (did you mean 'ansible_user'?)"),
        ("ansibel_user", " (did you mean 'ansible_user'?)"),
        ("ansible_user_name", " (did you mean 'ansible_user'?)"),
    ],
)
def test_a_column_that_only_shares_a_word_with_an_input_is_no_misspelling(column, hint, notices):
    job = job_with("name: string, ansible_user: {default: ops}")
    read(job, f"name,{column}\ne1,x\n", ignore_extra=True)
    assert notices.text.endswith(f"no input of the job: '{column}'{hint}\n")


def test_a_line_with_a_cell_too_many_is_still_refused():
    assert "under no heading" in refusal(JOB, "name,site,address\ne1,Bern, West,a\n", ignore_extra=True)


def test_a_programs_rows_keep_their_types():
    row = {"mtu": 9000, "up": False, "vlans": [10, "20", True]}
    assert read(job_with("mtu: number, up: boolean, vlans: list"), (row,)) == {"9000": row}


def test_a_legacy_encoding_is_read_once_it_is_named():
    data = "name,address\nZürich,a\n".encode("cp1252")
    assert refusal(JOB, data).startswith(
        "rows:2: the text is not valid UTF-8; name its encoding with --encoding"
    )
    assert list(read(JOB, data, encoding="windows-1252")) == ["Zürich"]


@pytest.mark.parametrize("name", ["ansi-1", "base64", "rot13", "undefined", ""])
def test_an_encoding_must_be_one_of_text(name):
    assert "is no encoding of text" in refusal(JOB, EXPORT, encoding=name)
