version: 1
source: documentation
description: A certificate, a change without a timer, a new password, an upload and a reboot.
job:
  version: 1
  secrets: {admin: env:OLD, new: env:NEW}
  appliances:
    router: {driver: cisco_ios, host: 192.0.2.1, username: admin, password: "{{ secrets.admin }}"}
  steps:
    - config:
        lines: [crypto pki authenticate CA, "-----BEGIN CERTIFICATE-----", MIIB, "-----END CERTIFICATE-----", quit]
        answers: {'accept this certificate\?': 'yes'}
        confirm: false
    - set_password: "{{ secrets.new }}"
    - put: {path: "bootflash:site.lic", content: licence}
    - reboot: true
connections:
  - dialog:
      - prompt: edge1#
      - terminal length 0
      - terminal width 0
      - &version {send: show version, reply: "Cisco IOS XE Software, Version 17.09.04a"}
      - {send: show archive, reply: "The next archive file will be named bootflash:archive-1"}
      - {send: configure terminal revert timer idle 2, prompt: edge1(config)#}
      - send: crypto pki authenticate CA
        reply: "Enter the base 64 encoded CA certificate.\nEnd with a blank line or the word \"quit\" on a line by itself"
        prompt: ""
      - "-----BEGIN CERTIFICATE-----"
      - MIIB
      - "-----END CERTIFICATE-----"
      - {send: quit, reply: "Certificate has the following attributes:", ask: "% Do you accept this certificate? [yes/no]: "}
      - {send: "yes", reply: "Trustpoint CA certificate accepted.\n% Certificate successfully imported", prompt: edge1(config)#}
      - {send: exit, prompt: edge1#}
      - configure confirm
      - {send: configure terminal, prompt: edge1(config)#}
      - username admin secret 0 <secret:new>
      - {send: exit, prompt: edge1#}
      - {send: write memory, reply: "Building configuration...\n[OK]"}
      - {send: reload, ask: "Proceed with reload? [confirm]"}
      - {send: "", then: hang_up}
  - {password: <secret:new>, dialog: [prompt: edge1#]}
  - {fails: unreachable, for: 3m}
  - password: <secret:new>
    dialog: [prompt: edge1#, terminal length 0, terminal width 0, *version]
uploads: [{path: "bootflash:site.lic", text: licence}]
result: {status: SUCCESS, steps: [done, done, done, done]}
