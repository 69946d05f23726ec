"""A member as the running HAProxy shows it."""

from collections.abc import Mapping
from ipaddress import ip_address

from .members import OFF, ON, Settings, endpoint_of
from .runtime import sessions_in

# Bits of srv_admin_state. A command or an agent forces a state; a tracked server or the DNS imposes one.
_FORCED_MAINT, _DISABLED_IN_FILE, _FORCED_DRAIN = 0x01, 0x04, 0x08
_IMPOSED_MAINT, _IMPOSED_DRAIN = 0x62, 0x10
# Bits of srv_check_state and srv_agent_state.
_CONFIGURED, _ENABLED = 0x02, 0x04
# Values of srv_op_state and srv_check_result.
_STOPPED, _STOPPING = 0, 3
_FAILED, _PASSED = 2, 3


class Server:
    """From its rows of `show servers state` and `show stat`."""

    def __init__(self, row: Mapping[str, str], statistics: dict[str, str]) -> None:
        self.name = row["srv_name"]
        self.address = _address(row["srv_addr"])
        self.port = int(row["srv_port"])
        self.endpoint = endpoint_of(self.address, self.port)
        self.sessions = sessions_in(statistics)
        self.weight = int(row["srv_uweight"])
        self.first_weight = int(row["srv_iweight"])
        self.is_backup = statistics["bck"] == "1"
        self.is_up = int(row["srv_op_state"]) not in (_STOPPED, _STOPPING)

        admin = int(row["srv_admin_state"])
        self.forced_state = _state(admin, _FORCED_MAINT, _FORCED_DRAIN)
        self.imposed_state = _state(admin, _IMPOSED_MAINT, _IMPOSED_DRAIN)
        self.state = _state(admin, _FORCED_MAINT | _IMPOSED_MAINT, _FORCED_DRAIN | _IMPOSED_DRAIN)
        self.was_disabled_in_file = bool(admin & _DISABLED_IN_FILE)

        self.has_check = bool(int(row["srv_check_state"]) & _CONFIGURED)
        self.is_checked = bool(int(row["srv_check_state"]) & _ENABLED)
        self.check_result = int(row["srv_check_result"])
        self.check_address = _address(row["srv_check_addr"])
        self.has_agent = bool(int(row["srv_agent_state"]) & _CONFIGURED)
        self.asks_agent = bool(int(row["srv_agent_state"]) & _ENABLED)
        agent_status = statistics["agent_status"].removeprefix("* ")
        self.awaits_agent = self.asks_agent and agent_status in ("", "UNK", "INI")
        self.agent_says_down = agent_status == "L7STS"

        numbers = {
            "maxconn": statistics["slim"],
            "port": row["srv_check_port"],
            "agent-port": row["srv_agent_port"],
            "rise": statistics["check_rise"],
            "fall": statistics["check_fall"],
        }
        # HAProxy shows no other setting.
        self.settings: Settings = {
            "check": ON if self.has_check else OFF,
            "agent-check": ON if self.has_agent else OFF,
            "backup": ON if self.is_backup else OFF,
            "ssl": ON if row["srv_use_ssl"] == "1" else OFF,
            # An agent gives a share of the first weight.
            "weight": str(self.first_weight if self.has_agent else self.weight),
        } | {key: value for key, value in numbers.items() if value not in ("", "0")}

    @property
    def is_serving(self) -> bool:
        return self.state == "ready" and self.is_up and self.weight > 0

    @property
    def has_passed(self) -> bool:
        """HAProxy takes a server for healthy until it has been checked."""
        return self.is_up and (not self.is_checked or self.check_result == _PASSED)

    @property
    def has_verdict(self) -> bool:
        is_down = not self.is_up and self.check_result >= _FAILED and self.check_result != _PASSED
        return self.has_passed or is_down or not self.is_checked or self.state == "maint"

    @property
    def has_old_pass(self) -> bool:
        """Its last result is from before the maintenance, and perhaps from another address."""
        return self.state == "maint" and self.check_result >= _PASSED


def _address(text: str) -> str:
    return str(ip_address(text)) if ":" in text else text


def _state(admin: int, maint: int, drain: int) -> str:
    if admin & maint:
        return "maint"
    return "drain" if admin & drain else "ready"
