version: 1
source: documentation
description: A rejected line goes back to the checkpoint, which is then removed.
job:
  version: 1
  secrets: {admin: env:ADMIN}
  appliances:
    switch: {driver: cisco_nxos, host: 192.0.2.1, username: admin, password: "{{ secrets.admin }}"}
  steps:
    - config: [vlan 10, router ospf 1]
    - save: true
connections:
  - dialog:
      - prompt: "leaf1# "
      - terminal length 0
      - terminal width 511
      - {send: show version, reply: Cisco Nexus Operating System (NX-OS) Software}
      - &remove {send: no checkpoint <transaction:name>, reply: Done}
      - {send: checkpoint <transaction:name>, reply: .Done}
      - {send: configure terminal, prompt: "leaf1(config)# "}
      - {send: vlan 10, prompt: "leaf1(config-vlan)# "}
      - {send: router ospf 1, reply: "                           ^\n% Invalid command at '^' marker."}
      - {send: end, prompt: "leaf1# "}
      - send: rollback running-config checkpoint <transaction:name>
        reply: "Collecting Running-Config\n#Generating Rollback Patch\nRollback completed successfully."
      - *remove
result: {error: rejected, reason: "line 2 `router ospf 1` .*Invalid command"}
