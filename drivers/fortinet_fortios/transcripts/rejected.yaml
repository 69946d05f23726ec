version: 1
source: documentation
description: A quoted value spans lines. A line is rejected two sections deep, and the transaction is aborted.
job:
  version: 1
  secrets: {admin: env:ADMIN}
  appliances:
    firewall: {driver: fortinet_fortios, host: 192.0.2.1, username: admin, password: "{{ secrets.admin }}"}
  steps:
    - config: |
        config system api-user
            edit automation
                set comments "first
        second"
                config trusthost
                    edit 1
                        set ipv4-trusthost nowhere
                    next
                end
            next
        end
connections:
  - dialog:
      - {reply: Authorised use only, ask: "(Press 'a' to accept):"}
      - {send: a, prompt: "fw1 # "}
      - {send: get system status, reply: "Version: FortiGate-VM64-KVM v7.4.7,build2731"}
      - execute config-transaction start
      - {send: config system api-user, prompt: "fw1 (api-user) # "}
      - {send: edit automation, prompt: "fw1 (automation) # "}
      - {send: set comments "first, prompt: "> "}
      - {send: second", prompt: "fw1 (automation) # "}
      - {send: config trusthost, prompt: "fw1 (trusthost) # "}
      - {send: edit 1, prompt: "fw1 (1) # "}
      - {send: set ipv4-trusthost nowhere, reply: "value parse error before 'nowhere'\nCommand fail. Return code -8"}
      - {send: abort, prompt: "fw1 (automation) # "}
      - {send: abort, prompt: "fw1 # "}
      - execute config-transaction abort
result: {error: rejected, reason: "line 7 .*value parse error"}
