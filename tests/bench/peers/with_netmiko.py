"""netmiko, with its default `fast_cli`. Arguments: PORT FILE each|blind."""

import os
import re
import sys
from pathlib import Path

from netmiko import ConnectHandler

port, file, way = sys.argv[1:]
lines = Path(file).read_text().splitlines()
login = {"username": "netops", "password": os.environ["ROUTER_PASSWORD"]}
with ConnectHandler(device_type="cisco_ios", host="127.0.0.1", port=int(port), **login) as router:
    if way == "each":
        router.send_config_set(lines, error_pattern=r"(?m)^%")
    elif error := re.search(r"(?m)^%.*", router.send_config_set(lines, cmd_verify=False, read_timeout=120)):
        sys.exit(error[0])
