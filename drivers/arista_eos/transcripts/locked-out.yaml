version: 1
source: documentation
description: A change cuts the worker off, so it is never confirmed, and the switch undoes it.
job:
  version: 1
  secrets: {admin: env:OLD}
  appliances:
    box: {driver: arista_eos, host: 192.0.2.1, username: admin, password: "{{ secrets.admin }}"}
  steps:
    - config: [interface Management1, shutdown]
    - save: true
connections:
  - dialog:
      - prompt: leaf1#
      - terminal length 0
      - terminal width 32767
      - {send: show version, reply: "Software image version: 4.29.2F"}
      - no configure session <transaction:name>
      - {send: configure session <transaction:name>, prompt: leaf1(config-s-bs1234)#}
      - {send: interface Management1, prompt: leaf1(config-s-bs1234-if-Ma1)#}
      - shutdown
      - {send: end, prompt: leaf1#}
      - {send: "configure session <transaction:name> commit timer 00:02:00", then: silence}
result: {error: unreachable, reason: undoes itself within 2 min}
