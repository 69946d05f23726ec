version: 1
source: documentation
description: Another user's lock is waited out. Then a commit fails, and the candidate is rolled back.
job:
  version: 1
  secrets: {admin: env:ADMIN}
  appliances:
    router: {driver: juniper_junos, host: 192.0.2.1, username: ops, password: "{{ secrets.admin }}"}
  steps:
    - config: set protocols bgp group peers export missing
connections:
  - dialog:
      - {reply: "{master:0}", prompt: "ops@edge1> "}
      - set cli complete-on-space off
      - set cli screen-length 0
      - set cli screen-width 1024
      - {send: show version, reply: "Junos: 22.4R1.10\n\n{master:0}"}
      - send: configure exclusive
        reply: "error: configuration database locked by:\n  root terminal p0 (pid 1088) on since 2026-01-05 19:47:58 UTC"
      - {send: configure exclusive, reply: "Entering configuration mode\n\n{master:0}[edit]", prompt: "ops@edge1# "}
      - top
      - {send: set protocols bgp group peers export missing, reply: "{master:0}[edit]"}
      - send: commit confirmed 2 and-quit
        reply: "error: Policy error: Policy missing referenced but not defined\nerror: configuration check-out failed"
      - {send: top, reply: "warning: already at top of configuration; use 'exit' to exit"}
      - {send: rollback 0, reply: load complete}
      - {send: exit configuration-mode, reply: Exiting configuration mode, prompt: "ops@edge1> "}
result: {error: rejected, reason: "referenced but not defined"}
