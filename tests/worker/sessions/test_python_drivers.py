"""A driver.py, through the public module alone."""

import pytest

COMMAND_LINE = "version: 1\ntransports: {telnet: {}}\nmodes: {m: {prompt: 'fake#'}}\nmode: m\nerrors: ^%\n"
VLANS = """\
    from bootstrapper.driver import Model, Operation, Reply

    class Options(Model):
        verb: str = "add"

    class AddVlan(Operation):
        shorthand = "id"
        idempotent = True
        id: int
        tags: list[str] = []

        def perform(self, appliance):
            appliance.call("run", command=f"{appliance.options.verb} {self.id + 1} {','.join(self.tags)}")
            appliance.conceal("t0ken-of-the-session")
            appliance.log("got t0ken-of-the-session")
            return Reply(f'{{"action": "{appliance.action}"}}')

    OPERATIONS = {"add_vlan": AddVlan}
"""


def test_an_operation_has_typed_arguments_and_builds_on_those_of_its_kind(direct, fake):
    direct.driver("acme", COMMAND_LINE, VLANS)
    job = fake.job("options: {verb: make}").replace("frr", "acme")
    steps = (
        "- add_vlan: 9\n- {add_vlan: {id: 1, tags: [a, b]}, expect: \"{{ reply.json.action == 'CREATE' }}\"}"
    )
    assert "got [redacted]" in direct(job, steps).succeeded().log
    assert fake.commands == ["make 10", "make 2 a,b"]
    assert "direct.yaml:11: id: expected a number" in direct(job, "- add_vlan: x").failed("invalid_job", 2)
    assert "did you mean 'verb'" in direct(job.replace("verb", "verbs"), steps).failed("invalid_job", 2)


def test_the_code_travels_to_a_worker(cli, direct, fake):
    direct.driver("acme", COMMAND_LINE, VLANS)
    cli.run(fake.job().replace("frr", "acme"), "- add_vlan: 1", options=["--drivers", "acme"]).succeeded()
    assert fake.commands == ["add 2"]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("x = (", "driver.py:1: SyntaxError"),
        ("\nimport nothing_of_the_kind", "driver.py:2: ModuleNotFoundError"),
        ("OPERATIONS = {'a': 1}", "not a subclass"),
        (VLANS.replace('"add_vlan"', '"when"'), "a key of every step"),
    ],
)
def test_a_fault_in_the_code_is_a_mistake_with_its_line(direct, fake, code, words):
    direct.driver("acme", COMMAND_LINE, code)
    assert words in direct(fake.job().replace("frr", "acme"), "- run: x").failed("invalid_job", 2)
