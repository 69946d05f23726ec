version: 1
source: documentation
description: A pager, a new password and a reboot.
job:
  version: 1
  secrets: {admin: env:OLD, new: env:NEW}
  appliances:
    box: {driver: mikrotik_routeros, host: 192.0.2.1, username: admin, password: "{{ secrets.admin }}"}
  steps:
    - run: /interface print
      expect: '(?s)ether1.*ether2'
    - set_password: "{{ secrets.new }}"
    - reboot: true
connections:
  - dialog:
      - prompt: "[admin@edge1] > "
      - &ready {send: /system resource print, reply: "version: 7.16 (stable)"}
      - {send: /interface print, reply: 0 R ether1, ask: "-- [Q quit|D dump|down]"}
      - {write: " ", reply: 1 R ether2}
      - /user set "admin" password="<secret:new>"
      - {send: /system reboot, reply: "Reboot, yes? [y/N]: ", prompt: ""}
      - {send: y, reply: system will reboot shortly, then: hang_up}
  - {password: <secret:new>, dialog: [prompt: "[admin@edge1] > "]}
  - {fails: unreachable, for: 30s}
  - {password: <secret:new>, dialog: [prompt: "[admin@edge1] > ", *ready]}
result: {status: SUCCESS, steps: [done, done, done]}
