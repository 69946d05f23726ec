version: 1
source: documentation
description: The forced password change, a licence and its reboot, policies from a list, and an API token.
job: ../../../templates/jobs/fortigate.yaml
inputs:
  address: 192.0.2.1
  policies:
    - {id: 1, name: 'web "out"', from: port2, to: port1, service: HTTPS, nat: true}
    - {id: 2, name: in, from: port1, to: port2, nat: false}
connections:
  - {fails: unreachable, for: 1m}
  - {fails: refused, password: <secret:admin>}
  - password: ""
    dialog:
      - {reply: You are forced to change your password. Please input a new password., ask: "New Password: "}
      - {send: <secret:admin>, ask: "Confirm Password: "}
      - {send: <secret:admin>, prompt: "FortiGate-VM64-KVM # "}
      - &unlicensed
        send: get system status
        reply: "Version: FortiGate-VM64-KVM v7.4.7,build2731\nLicense Status: Invalid"
      - *unlicensed
      - send: execute vm-license <secret:licence>
        reply: This operation will reboot the system !
        ask: Do you want to continue? (y/n)
      - {send: y, then: hang_up}
  - {fails: unreachable, for: 90s}
  - password: <secret:admin>
    dialog:
      - prompt: "FGVMMLTM00000001 # "
      - &pending
        send: get system status
        reply: "Version: FortiGate-VM64-KVM v7.4.7,build2731\nLicense Status: Pending"
      - *pending
      - {send: get system status, reply: "Version: FortiGate-VM64-KVM v7.4.7,build2731", ask: "--More-- "}
      - {write: " ", reply: "Serial-Number: FGVMMLTM00000001\nLicense Status: Valid"}
      - send: show | grep .
        reply: |
          config system global
              set hostname "FGVMMLTM00000001"
          end
      - &start execute config-transaction start
      - {send: config system global, prompt: "FGVMMLTM00000001 (global) # "}
      - set hostname "fw1"
      - {send: end, prompt: "FGVMMLTM00000001 # "}
      - &commit {send: execute config-transaction commit, prompt: "fw1 # "}
      - send: show | grep .
        reply: |
          config system global
              set hostname "fw1"
          end
      - *start
      - {send: config firewall policy, prompt: "fw1 (policy) # "}
      - {send: edit 1, reply: new entry '1' added, prompt: "fw1 (1) # "}
      - set name "web \"out\""
      - set srcintf "port2"
      - set dstintf "port1"
      - set srcaddr all
      - set dstaddr all
      - set schedule always
      - set service "HTTPS"
      - set action accept
      - set nat enable
      - {send: next, prompt: "fw1 (policy) # "}
      - {send: edit 2, reply: new entry '2' added, prompt: "fw1 (2) # "}
      - set name "in"
      - set srcintf "port1"
      - set dstintf "port2"
      - set srcaddr all
      - set dstaddr all
      - set schedule always
      - set service "ALL"
      - set action accept
      - set nat disable
      - {send: next, prompt: "fw1 (policy) # "}
      - {send: end, prompt: "fw1 # "}
      - *commit
      - send: show | grep .
        reply: |
          config system global
              set hostname "fw1"
          end
          config firewall policy
              edit 1
                  set name "web \"out\""
                  set uuid 00000000-0000-0000-0000-000000000001
                  set srcintf "port2"
                  set dstintf "port1"
                  set action accept
                  set srcaddr "all"
                  set dstaddr "all"
                  set schedule "always"
                  set service "HTTPS"
                  set nat enable
              next
              edit 2
                  set name "in"
                  set uuid 00000000-0000-0000-0000-000000000002
                  set srcintf "port1"
                  set dstintf "port2"
                  set action accept
                  set srcaddr "all"
                  set dstaddr "all"
                  set schedule "always"
                  set service "ALL"
              next
          end
      - *start
      - {send: config system api-user, prompt: "fw1 (api-user) # "}
      - {send: edit automation, reply: new entry 'automation' added, prompt: "fw1 (automation) # "}
      - set accprofile prof_admin
      - set vdom root
      - {send: config trusthost, prompt: "fw1 (trusthost) # "}
      - {send: edit 1, reply: new entry '1' added, prompt: "fw1 (1) # "}
      - set ipv4-trusthost 192.0.2.0/24
      - {send: next, prompt: "fw1 (trusthost) # "}
      - {send: end, prompt: "fw1 (automation) # "}
      - {send: next, prompt: "fw1 (api-user) # "}
      - {send: end, prompt: "fw1 # "}
      - *commit
      - send: show | grep .
        reply: |
          config system global
              set hostname "fw1"
          end
          config system api-user
              edit "automation"
                  set accprofile "prof_admin"
                  set vdom "root"
                  config trusthost
                      edit 1
                          set ipv4-trusthost 192.0.2.0 255.255.255.0
                      next
                  end
              next
          end
          config firewall policy
              edit 1
                  set name "web \"out\""
                  set uuid 00000000-0000-0000-0000-000000000001
                  set srcintf "port2"
                  set dstintf "port1"
                  set action accept
                  set srcaddr "all"
                  set dstaddr "all"
                  set schedule "always"
                  set service "HTTPS"
                  set nat enable
              next
              edit 2
                  set name "in"
                  set uuid 00000000-0000-0000-0000-000000000002
                  set srcintf "port1"
                  set dstintf "port2"
                  set action accept
                  set srcaddr "all"
                  set dstaddr "all"
                  set schedule "always"
                  set service "ALL"
              next
          end
      - {send: execute api-user generate-key automation, ask: "Please enter current administrator password:"}
      - send: <secret:admin>
        reply: |
          New API key: <secret:api_token>

          NOTE: The bearer of this API key will be granted all access privileges assigned to the api-user automation.
result:
  status: SUCCESS
  outputs: {serial: FGVMMLTM00000001}
  secrets: [api_token]
