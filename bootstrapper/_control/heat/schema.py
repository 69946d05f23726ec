"""The resource's properties and attributes. The names are OS::Nova::Server's and SoftwareDeployment's."""

from typing import Any

from heat.engine import attributes, constraints, properties, support

from bootstrapper._control.heat.networks import REFUSED_KEYS
from bootstrapper._control.launchers.openstack.images import DEFAULT_IMAGE
from bootstrapper._shared.job.rows import DEFAULT_PARALLEL
from bootstrapper._shared.job.values import MAX_DURATION, Action

_Schema = properties.Schema
ON_DELETE_FAILURE = ("fail", "continue")


def _property(kind: str, description: str, **options: Any) -> Any:
    """Every one can be updated, since Heat would follow a replacement with the old resource's DELETE."""
    return _Schema(kind, description, update_allowed=True, **options)


_NETWORK = {
    "network": _Schema(_Schema.STRING, "Name or ID of a network."),
    "subnet": _Schema(_Schema.STRING, "Name or ID of the subnet that the worker's address is from."),
    "port": _Schema(_Schema.STRING, "Name or ID of an existing port."),
    "fixed_ip": _Schema(_Schema.STRING, "The worker's address on the network."),
    "allocate_network": _Schema(
        _Schema.STRING,
        "Let Nova choose, or have none.",
        constraints=[constraints.AllowedValues(["auto", "none"])],
    ),
}
# Heat would only call these unknown.
_REFUSED = {
    key: _Schema(
        _Schema.MAP if key == "port_extra_properties" else _Schema.STRING,
        f"Refused: {advice}.",
        support_status=support.SupportStatus(support.HIDDEN),
    )
    for key, advice in REFUSED_KEYS.items()
}

PROPERTIES = {
    "job": _property(_Schema.STRING, "The job file's text, usually from get_file.", required=True),
    "input_values": _property(_Schema.MAP, "The job's inputs."),
    "secrets": _property(_Schema.MAP, "Barbican secrets that replace the job's references, by name."),
    "drivers": _property(_Schema.MAP, "The text of each driver.yaml that the job brings, by name."),
    "files": _property(_Schema.MAP, "The text of each file that the job declares, by name."),
    "actions": _property(_Schema.LIST, "The actions that run the job; by default those that its steps name."),
    "rerun": _property(_Schema.STRING, "Any new value runs the job again."),
    "generation": _property(
        _Schema.STRING, "When it changes from one value to another, the appliance is taken to be a new one."
    ),
    "each": _property(_Schema.ANY, "Rows of inputs, one for each appliance: a list of maps, or CSV text."),
    "parallel": _property(
        _Schema.INTEGER, "Rows at a time.", default=DEFAULT_PARALLEL, constraints=[constraints.Range(1, 200)]
    ),
    "max_failures": _property(
        _Schema.INTEGER,
        "No more rows are started once this many have failed.",
        constraints=[constraints.Range(0)],
    ),
    "image": _property(_Schema.STRING, "Name or ID of the worker's image.", default=DEFAULT_IMAGE),
    "flavor": _property(
        _Schema.STRING, "Name or ID of the worker's flavor; by default the smallest that fits."
    ),
    "networks": _property(
        _Schema.LIST,
        "The worker's networks; by default Nova chooses.",
        schema=_Schema(_Schema.MAP, schema=_NETWORK | _REFUSED),
    ),
    "security_groups": _property(_Schema.LIST, "Names or IDs of the worker's security groups."),
    "availability_zone": _property(_Schema.STRING, "The worker's availability zone."),
    "config_drive": _property(
        _Schema.BOOLEAN,
        "Whether the worker gets a config drive; by default, unless OVN gives it DHCP and metadata.",
    ),
    "timeout": _property(
        _Schema.NUMBER,
        "Seconds for each run, launch included. It replaces the job's.",
        constraints=[constraints.Range(1, MAX_DURATION)],
    ),
    "on_delete_failure": _property(
        _Schema.STRING,
        "With continue, a failed DELETE is recorded and the resource is deleted all the same.",
        default="fail",
        constraints=[constraints.AllowedValues(ON_DELETE_FAILURE)],
    ),
}

ATTRIBUTES = {
    name: attributes.Schema(description, type=kind, cache_mode=attributes.Schema.CACHE_NONE)
    for name, kind, description in (
        ("outputs", attributes.Schema.MAP, "The outputs of the last run that succeeded."),
        ("run", attributes.Schema.STRING, "The id of the last run."),
        ("reason", attributes.Schema.STRING, "Why the last run failed; empty if it did not."),
        ("steps", attributes.Schema.LIST, "The name, appliance and status of each step of the last run."),
        ("rows", attributes.Schema.LIST, "With each: the result of every row's last run."),
        (
            "result",
            attributes.Schema.MAP,
            "The last run, or the one in progress, as the command's JSON has it.",
        ),
        ("log", attributes.Schema.STRING, "The end of the redacted conversation of the step that failed."),
    )
}

_FOR_THE_LAUNCH = (
    *("rerun", "generation", "image", "flavor", "networks", "security_groups", "availability_zone"),
    *("config_drive", "timeout", "on_delete_failure"),
)
_NO_EFFECT = "Taken so that a SoftwareDeployment needs no other change. It has no effect."

DEPLOYMENT_PROPERTIES = {
    "config": _property(_Schema.STRING, "ID of the software config.", required=True),
    "appliance": _property(_Schema.MAP, "The host, and how to log in: a job's keys.", required=True),
    "input_values": _property(_Schema.MAP, "The config's inputs."),
    "secrets": _property(_Schema.MAP, "The config's inputs that are secret, each a Barbican secret."),
    "actions": _property(
        _Schema.LIST,
        "The actions that apply the config.",
        default=["CREATE", "UPDATE"],
        constraints=[constraints.AllowedValues([action.value for action in Action])],
    ),
    "become": _property(_Schema.BOOLEAN, "Whether to apply it as root, by sudo.", default=False),
    "server": _property(_Schema.STRING, "The input deploy_server_id, and the default of generation."),
    "name": _property(_Schema.STRING, _NO_EFFECT),
    "signal_transport": _property(_Schema.STRING, _NO_EFFECT),
    **{name: PROPERTIES[name] for name in _FOR_THE_LAUNCH},
}

DEPLOYMENT_ATTRIBUTES = {
    **{
        name: attributes.Schema(description, cache_mode=attributes.Schema.CACHE_NONE)
        for name, description in (
            ("deploy_stdout", "The end of the last run's standard output."),
            ("deploy_stderr", "The end of the last run's standard error."),
            ("deploy_status_code", "The last run's exit code."),
        )
    },
    **{name: ATTRIBUTES[name] for name in ("outputs", "run", "reason", "steps", "result", "log")},
}
