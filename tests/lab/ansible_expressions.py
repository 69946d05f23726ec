"""Evaluates expressions in the real Ansible. Run it with the Python of the `ansible-utils` tool.

It reads `{"variables": ..., "expressions": [...]}`, and writes a `value` or an `error` for each.
"""

import json
import sys

from ansible.plugins.loader import init_plugin_loader
from ansible.template import Templar, trust_as_template


def outcome(templar, expression):
    template = trust_as_template(f"{{{{ {expression} }}}}")
    try:
        # Backslashes are then read as in a template file, and not as in a playbook.
        value = templar.template(template, escape_backslashes=False)
        return {"value": json.loads(json.dumps(value))}
    except Exception as error:
        return {"error": str(error)}


if __name__ == "__main__":
    init_plugin_loader()
    given = json.load(sys.stdin)
    templar = Templar(variables=given["variables"])
    json.dump([outcome(templar, expression) for expression in given["expressions"]], sys.stdout)
