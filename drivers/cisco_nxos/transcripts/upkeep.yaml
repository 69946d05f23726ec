version: 1
source: documentation
description: A banner, a save that is put off once, a new password and a reboot.
job:
  version: 1
  secrets: {admin: env:OLD, new: env:NEW}
  appliances:
    box: {driver: cisco_nxos, host: 192.0.2.1, username: admin, password: "{{ secrets.admin }}"}
  steps:
    - config: {lines: ["banner motd #", "% Keep out", "#"], transaction: false}
    - save: true
    - set_password: "{{ secrets.new }}"
    - reboot: true
connections:
  - dialog:
      - prompt: "leaf1# "
      - terminal length 0
      - terminal width 511
      - &version {send: show version, reply: Cisco Nexus Operating System (NX-OS) Software}
      - &configure {send: configure terminal, prompt: "leaf1(config)# "}
      - {send: "banner motd #", reply: "Enter TEXT message. End with the character '#'.", prompt: "> "}
      - "% Keep out"
      - {send: "#", prompt: "leaf1(config)# "}
      - &end {send: end, prompt: "leaf1# "}
      - {send: copy running-config startup-config, reply: "Configuration update aborted: request was aborted"}
      - &save {send: copy running-config startup-config, reply: Copy complete.}
      - *configure
      - username admin password 0 <secret:new>
      - *end
      - *save
      - {send: reload, ask: "This command will reboot the system. (y/n)?  [n] "}
      - {send: y, then: hang_up}
  - {password: <secret:new>, dialog: [prompt: "leaf1# "]}
  - {fails: unreachable, for: 4m}
  - {password: <secret:new>, dialog: [prompt: "leaf1# ", terminal length 0, terminal width 511, *version]}
result: {status: SUCCESS, steps: [done, done, done, done]}
