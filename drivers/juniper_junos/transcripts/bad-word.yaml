version: 1
source: documentation
description: A line that cannot be parsed ends the step before any commit.
job:
  version: 1
  secrets: {admin: env:ADMIN}
  appliances:
    switch: {driver: juniper_junos, host: 192.0.2.1, username: ops, password: "{{ secrets.admin }}"}
  steps:
    - config: [set vlans staff vlan-id 10, set interfaces ge-0/0/0 mtu 70000]
connections:
  - dialog:
      - prompt: "ops@sw1> "
      - set cli complete-on-space off
      - set cli screen-length 0
      - set cli screen-width 1024
      - {send: show version, reply: "Junos: 22.4R1.10"}
      - {send: configure exclusive, prompt: "ops@sw1# "}
      - top
      - set vlans staff vlan-id 10
      - send: set interfaces ge-0/0/0 mtu 70000
        reply: "                                          ^\nValue 70000 is not within range (256..9216) at '70000'"
      - top
      - {send: rollback 0, reply: load complete}
      - {send: exit configuration-mode, prompt: "ops@sw1> "}
result: {error: rejected, reason: "line 2 .*not within range"}
