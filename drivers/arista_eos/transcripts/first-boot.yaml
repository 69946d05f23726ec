version: 1
source: documentation
description: Zero-touch is left by a reboot, the password is set, and a session is committed under a timer.
job: ../../../templates/jobs/arista-eos.yaml
inputs: {console: 192.0.2.9, console_port: 7001, address: 192.0.2.1/24}
connections:
  - dialog:
      - &login {ask: "localhost login: "}
      - &open {send: admin, prompt: localhost>}
      - &enable {send: enable, prompt: localhost#}
      - &length {send: terminal length 0, reply: Pagination disabled.}
      - &width {send: terminal width 32767, reply: Width set to 32767 columns.}
      - &version {send: show version, reply: "Arista vEOS-lab\nSoftware image version: 4.29.2F"}
      - {send: show zerotouch, reply: "ZeroTouch Mode: Active"}
      - {send: zerotouch disable, reply: Restarting system, prompt: ""}
      - {after: 2m, ask: "localhost login: "}
  - dialog:
      - *login
      - *open
      - *enable
      - *length
      - *width
      - *version
      - {send: configure terminal, prompt: localhost(config)#}
      - username admin secret 0 <secret:admin>
      - {send: end, prompt: localhost#}
      - &save {send: copy running-config startup-config, reply: Copy completed successfully.}
      - &logout {send: exit, ask: "localhost login: "}
  - dialog:
      - *login
      - &user {send: admin, ask: "Password: "}
      - &password {send: <secret:admin>, prompt: localhost>}
      - *enable
      - *logout
  - dialog:
      - *login
      - *user
      - *password
      - *enable
      - *length
      - *width
      - *version
      - send: 'show running-config | no-more | exclude ! Time:'
        reply: |
          interface Management1
          end
      - no configure session <transaction:name>
      - {send: configure session <transaction:name>, prompt: localhost(config-s-bs1234)#}
      - hostname leaf1
      - {send: interface Management1, prompt: localhost(config-s-bs1234-if-Ma1)#}
      - ip address 192.0.2.1/24
      - &out {send: exit, prompt: localhost(config-s-bs1234)#}
      - {send: vlan 10, prompt: localhost(config-s-bs1234-vlan-10)#}
      - *out
      - {send: end, prompt: localhost#}
      - {send: "configure session <transaction:name> commit timer 00:02:00", prompt: leaf1#}
      - {send: exit, ask: "leaf1 login: "}
  - dialog:
      - ask: "leaf1 login: "
      - *user
      - {send: <secret:admin>, prompt: leaf1>}
      - {send: enable, prompt: leaf1#}
      - *length
      - *width
      - *version
      - configure session <transaction:name> commit
      - send: 'show running-config | no-more | exclude ! Time:'
        reply: |
          hostname leaf1
          vlan 10
          interface Management1
             ip address 192.0.2.1/24
          end
      - *save
      - {send: exit, ask: "leaf1 login: "}
result: {status: SUCCESS, steps: [done, done, done, done]}
