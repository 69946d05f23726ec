version: 1
source: documentation
description: A banner holds the router's own prompt, at the login and in a step.
job:
  version: 1
  secrets: {admin: env:ADMIN_PASSWORD}
  appliances:
    router: {driver: cisco_ios, host: 192.0.2.1, username: admin, password: "{{ secrets.admin }}"}
  steps:
    - config: {lines: [banner motd ^, "% Keep out.", edge1#, ^], transaction: false}
connections:
  - dialog:
      - {reply: "% Keep out.\nedge1#\n", prompt: edge1#}
      - terminal length 0
      - terminal width 0
      - {send: show version, reply: "Cisco IOS XE Software, Version 17.09.04a"}
      - {send: configure terminal, prompt: edge1(config)#}
      - {send: banner motd ^, reply: "Enter TEXT message.  End with the character '^'.", prompt: ""}
      - "% Keep out."
      - edge1#
      - {send: ^, prompt: edge1(config)#}
      - {send: exit, prompt: edge1#}
result: {status: SUCCESS, steps: [done]}
