version: 1
source: documentation
description: Lines that leave a section open would never be applied, so the step fails.
job:
  version: 1
  secrets: {admin: env:ADMIN}
  appliances:
    firewall: {driver: fortinet_fortios, host: 192.0.2.1, username: admin, password: "{{ secrets.admin }}"}
  steps:
    - config: [config system global, set hostname fw2]
connections:
  - dialog:
      - prompt: "fw1 # "
      - {send: get system status, reply: "Version: FortiGate-VM64-KVM v7.4.7,build2731"}
      - execute config-transaction start
      - {send: config system global, prompt: "fw1 (global) # "}
      - set hostname fw2
      - {send: abort, prompt: "fw1 # "}
      - execute config-transaction abort
result: {error: rejected, reason: section that they do not close}
