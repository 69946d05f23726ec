version: 1
source: documentation
description: There is no undo. The lines before a rejected one stay in force, and are not saved.
job:
  version: 1
  secrets: {admin: env:ADMIN, enable: env:ENABLE}
  appliances:
    firewall:
      driver: cisco_asa
      host: 192.0.2.1
      username: admin
      password: "{{ secrets.admin }}"
      enable_password: "{{ secrets.enable }}"
  steps:
    - config: [object network web, host 198.51.100.300, description never sent]
    - save: true
connections:
  - dialog:
      - prompt: "fw1/pri/act> "
      - {send: enable, ask: "Password: "}
      - {send: <secret:enable>, prompt: "fw1/pri/act# "}
      - {send: terminal pager 0}
      - {send: show version, reply: Cisco Adaptive Security Appliance Software Version 9.18(2)}
      - {send: configure terminal, prompt: "fw1/pri/act(config)# "}
      - {send: object network web, prompt: "fw1/pri/act(config-network-object)# "}
      - {send: host 198.51.100.300, reply: "                                         ^\nERROR: % Invalid input detected at '^' marker."}
result: {error: rejected, reason: "line 2 `host 198.51.100.300` .*Invalid input"}
