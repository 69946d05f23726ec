version: 1
source: documentation
description: Another session's safe mode is waited out. Then a line fails, and Ctrl-D undoes the one before it.
job:
  version: 1
  secrets: {admin: env:ADMIN}
  appliances:
    router: {driver: mikrotik_routeros, host: 192.0.2.1, username: admin, password: "{{ secrets.admin }}"}
  steps:
    - config: [/interface bridge add name=lan, /ip address add interface=wan address=198.51.100.1/24]
connections:
  - dialog:
      - prompt: "[admin@edge 1] > "
      - {send: /system resource print, reply: "version: 6.49.13 (stable)"}
      - {write: "\x18", ask: "Hijacking Safe Mode from someone - unroll/release/don't take it [u/r/d]: "}
      - d
      - {write: "\x18", reply: "[Safe Mode taken]", prompt: "[admin@edge 1] <SAFE> "}
      - /
      - /interface bridge add name=lan
      - {send: /ip address add interface=wan address=198.51.100.1/24, reply: input does not match any value of interface}
      - {write: "\x04", then: hang_up}
result: {error: rejected, reason: "line 2 .*does not match any value"}
