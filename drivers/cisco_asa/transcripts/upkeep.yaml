version: 1
source: documentation
description: A certificate, a new password and a reboot.
job:
  version: 1
  secrets: {admin: env:OLD, new: env:NEW}
  appliances:
    box: {driver: cisco_asa, host: 192.0.2.1, username: admin, password: "{{ secrets.admin }}"}
  steps:
    - config: [crypto ca authenticate CA nointeractive, MIIB, quit]
    - set_password: "{{ secrets.new }}"
    - reboot: true
connections:
  - dialog:
      - prompt: "fw1# "
      - terminal pager 0
      - &version {send: show version, reply: Cisco Adaptive Security Appliance Software Version 9.18(2)}
      - &configure {send: configure terminal, prompt: "fw1(config)# "}
      - send: crypto ca authenticate CA nointeractive
        reply: "Enter the certificate in base64 representation....\nEnd with the word \"quit\" on a line by itself."
        prompt: ""
      - MIIB
      - {send: quit, reply: "Trustpoint CA certificate accepted.\n\n% Certificate successfully imported", prompt: "fw1(config)# "}
      - &end {send: end, prompt: "fw1# "}
      - *configure
      - username admin password <secret:new>
      - *end
      - {send: write memory, reply: "[OK]"}
      - {send: reload noconfirm, reply: "*** --- START GRACEFUL SHUTDOWN ---", then: hang_up}
  - {password: <secret:new>, dialog: [prompt: "fw1> "]}
  - {fails: unreachable, for: 2m}
  - {password: <secret:new>, dialog: [prompt: "fw1# ", terminal pager 0, *version]}
result: {status: SUCCESS, steps: [done, done, done]}
