version: 1
source: documentation
description: A warning is no error, a banner ends with EOF, and a rejected line aborts the session.
job:
  version: 1
  secrets: {admin: env:ADMIN}
  appliances:
    switch: {driver: arista_eos, host: 192.0.2.1, username: admin, password: "{{ secrets.admin }}"}
  steps:
    - config: [banner motd, "% Keep out", EOF, interface Ethernet1, switchport access vlan 20, speed fast]
    - save: true
connections:
  - dialog:
      - prompt: leaf1(s1)#
      - terminal length 0
      - terminal width 32767
      - {send: show version, reply: "Software image version: 4.29.2F"}
      - no configure session <transaction:name>
      - {send: configure session <transaction:name>, prompt: leaf1(s1)(config-s-bs1234)#}
      - {send: banner motd, reply: Enter TEXT message. Type 'EOF' on its own line to end., prompt: ""}
      - "% Keep out"
      - {send: EOF, prompt: leaf1(s1)(config-s-bs1234)#}
      - {send: interface Ethernet1, prompt: leaf1(s1)(config-s-bs1234-if-Et1)#}
      - {send: switchport access vlan 20, reply: "! Access VLAN does not exist. Creating vlan 20"}
      - {send: speed fast, reply: "% Invalid input"}
      - {send: end, prompt: leaf1(s1)#}
      - configure session <transaction:name> abort
result: {error: rejected, reason: "line 6 `speed fast` .*Invalid input"}
