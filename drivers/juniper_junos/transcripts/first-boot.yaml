version: 1
source: documentation
description: Root lands in a shell with no password, is given one, and commits under a timer.
job: ../../../templates/jobs/juniper-junos.yaml
inputs: {console: 192.0.2.9, console_port: 7001, address: 192.0.2.1/24, location: 'Rack "A"; which?'}
connections:
  - dialog:
      - &login {reply: FreeBSD/amd64 (Amnesiac) (ttyu0), ask: "login: "}
      - {send: root, reply: "--- JUNOS 22.4R1.10 Kernel 64-bit", prompt: "root@:~ # "}
      - &cli {send: cli, prompt: "root> "}
      - &space {send: set cli complete-on-space off, reply: Disabling complete-on-space}
      - &length {send: set cli screen-length 0, reply: Screen length set to 0}
      - &width {send: set cli screen-width 1024, reply: Screen width set to 1024}
      - &version {send: show version, reply: "Model: vSRX\nJunos: 22.4R1.10"}
      - &configure
        send: configure exclusive
        reply: "warning: uncommitted changes will be discarded on exit\nEntering configuration mode\n\n[edit]"
        prompt: "root# "
      - &top {send: top, reply: "warning: already at top of configuration; use 'exit' to exit"}
      - {send: set system root-authentication plain-text-password, ask: "New password:"}
      - {send: <secret:root>, ask: "Retype new password:"}
      - {send: <secret:root>, reply: "[edit]"}
      - &commit {send: commit and-quit, reply: "commit complete\nExiting configuration mode", prompt: "root> "}
      - &shell {send: exit, prompt: "root@:~ # "}
      - &logout {send: exit, reply: logout, ask: "login: "}
  - dialog:
      - *login
      - &user {send: root, ask: "Password:"}
      - &password {send: <secret:root>, prompt: "root@:~ # "}
      - *cli
      - *shell
      - *logout
  - dialog:
      - *login
      - *user
      - *password
      - *cli
      - *space
      - *length
      - *width
      - *version
      - send: show configuration | display set | no-more
        reply: |
          set version 22.4R1.10
          set system root-authentication encrypted-password "$6$salt$hash"
      - *configure
      - *top
      - {send: set system host-name edge1, reply: "[edit]"}
      - {send: set system services ssh, reply: "[edit]"}
      - {send: 'set snmp location "Rack \"A\"; which?"', reply: "[edit]"}
      - {send: set interfaces fxp0 unit 0 family inet address 192.0.2.1/24, reply: "[edit]"}
      - send: commit confirmed 2 and-quit
        reply: |
          commit confirmed will be automatically rolled back in 2 minutes unless confirmed
          commit complete
          Exiting configuration mode

          # commit confirmed will be rolled back in 2 minutes
        prompt: "root@edge1> "
      - *shell
      - *logout
  - dialog:
      - ask: "login: "
      - *user
      - {send: <secret:root>, prompt: "root@edge1:~ # "}
      - {send: cli, prompt: "root@edge1> "}
      - *space
      - *length
      - *width
      - *version
      - {<<: *configure, prompt: "root@edge1# "}
      - {<<: *commit, prompt: "root@edge1> "}
      - send: show configuration | display set | no-more
        reply: |
          set version 22.4R1.10
          set system root-authentication encrypted-password "$6$salt$hash"
          set system host-name edge1
          set system services ssh
          set interfaces fxp0 unit 0 family inet address 192.0.2.1/24
          set snmp location "Rack \"A\"; which?"
      - *version
      - {send: exit, prompt: "root@edge1:~ # "}
      - *logout
result: {status: SUCCESS, steps: [done, done], outputs: {release: 22.4R1.10}}
