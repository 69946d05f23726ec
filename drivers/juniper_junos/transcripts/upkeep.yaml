version: 1
source: documentation
description: A new password for an account other than root, and a reboot.
job:
  version: 1
  secrets: {admin: env:OLD, new: env:NEW}
  appliances:
    box: {driver: juniper_junos, host: 192.0.2.1, username: ops, password: "{{ secrets.admin }}"}
  steps:
    - set_password: "{{ secrets.new }}"
    - reboot: true
connections:
  - dialog:
      - prompt: "ops@edge1> "
      - &space set cli complete-on-space off
      - &length set cli screen-length 0
      - &width set cli screen-width 1024
      - &version {send: show version, reply: "Junos: 22.4R1.10"}
      - {send: configure exclusive, prompt: "ops@edge1# "}
      - top
      - {send: set system login user ops authentication plain-text-password, ask: "New password:"}
      - {send: <secret:new>, ask: "Retype new password:"}
      - <secret:new>
      - {send: commit and-quit, reply: commit complete, prompt: "ops@edge1> "}
      - {send: request system reboot, ask: "Reboot the system ? [yes,no] (no) "}
      - {send: "yes", reply: Shutdown NOW!}
      - {after: 5s, then: hang_up}
  - {password: <secret:new>, dialog: [prompt: "ops@edge1> "]}
  - {fails: unreachable, for: 5m}
  - {password: <secret:new>, dialog: [prompt: "ops@edge1> ", *space, *length, *width, *version]}
result: {status: SUCCESS, steps: [done, done]}
