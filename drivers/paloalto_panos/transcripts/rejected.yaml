version: 1
source: documentation
description: Another user's password is set. Then a line is rejected, and the candidate is reverted.
job:
  version: 1
  secrets: {admin: env:ADMIN, ops: env:OPS}
  appliances:
    firewall: {driver: paloalto_panos, host: 192.0.2.1, username: admin, password: "{{ secrets.admin }}"}
  steps:
    - set_password: {username: ops, password: "{{ secrets.ops }}"}
    - config: ['set deviceconfig system login-banner "Keep', 'out"', set adress web fqdn example.net]
connections:
  - dialog:
      - prompt: "admin@fw1(active)> "
      - set cli scripting-mode on
      - set cli terminal width 500
      - set cli pager off
      - set cli config-output-format set
      - {send: show chassis-ready, reply: "yes"}
      - &configure {send: configure, prompt: "admin@fw1(active)# "}
      - {send: set mgt-config users ops password, ask: "Enter password   : "}
      - {send: <secret:ops>, ask: "Confirm password : "}
      - <secret:ops>
      - top
      - {send: commit, reply: Configuration committed successfully}
      - {send: exit, prompt: "admin@fw1(active)> "}
      - *configure
      - {send: set deviceconfig system login-banner "Keep, prompt: ""}
      - {send: out", prompt: "admin@fw1(active)# "}
      - {send: set adress web fqdn example.net, reply: Invalid syntax.}
      - top
      - revert config
  - {username: ops, password: <secret:ops>, dialog: [prompt: "ops@fw1(active)> "]}
result: {error: rejected, reason: "line 3 .*Invalid syntax"}
