version: 1
source: documentation
description: A killed worker may have left its session half written, so that is aborted before the reading.
job:
  version: 1
  name: name
  secrets: {admin: env:ADMIN_PASSWORD}
  appliances:
    switch: {driver: arista_eos, host: 192.0.2.1, username: admin, password: "{{ secrets.admin }}"}
  steps:
    - ensure: hostname leaf1
action: UPDATE
states: [{id: a, appliance: switch, addresses: [192.0.2.1], is_changing: true}]
ownership: {states: [a]}
connections:
  - dialog:
      - prompt: leaf1#
      - terminal length 0
      - terminal width 32767
      - {send: show version, reply: "Software image version: 4.29.2F"}
      - configure session <transaction:name> abort
      - {send: 'show running-config | no-more | exclude ! Time:', reply: hostname leaf1}
result: {status: SUCCESS, steps: [done]}
