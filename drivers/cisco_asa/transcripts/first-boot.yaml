version: 1
source: documentation
description: The first enable sets its password, and the question about reporting comes after the prompt.
job: ../../../templates/jobs/cisco-asa.yaml
inputs: {console: 192.0.2.9, console_port: 7001, address: 192.0.2.1}
connections:
  - dialog:
      - {reply: "Type help or '?' for a list of available commands.", prompt: "ciscoasa> "}
      - {send: enable, reply: "The enable password is not set.  Please set it now.", ask: "Enter  Password: "}
      - {send: <secret:enable>, ask: "Repeat Password: "}
      - {send: <secret:enable>, reply: "Note: Save your configuration so that the password persists across reboots", prompt: "ciscoasa# "}
      - terminal pager 0
      - {send: show version, reply: Cisco Adaptive Security Appliance Software Version 9.18(2)}
      - send: show running-config
        reply: |
          hostname ciscoasa
          interface Management0/0
           shutdown
           no nameif
           no security-level
           no ip address
      - {send: configure terminal, prompt: "ciscoasa(config)# "}
      - after: 0.3s
        reply: |

          ***************************** NOTICE *****************************

          Would you like to enable anonymous error reporting to help improve
        ask: "the product? [Y]es, [N]o, [A]sk later: "
      - {send: N, reply: Please remember to save your configuration.}
      - {send: hostname fw1, prompt: "fw1(config)# "}
      - {send: interface Management0/0, prompt: "fw1(config-if)# "}
      - {send: nameif management, reply: 'INFO: Security level for "management" set to 0 by default.'}
      - security-level 100
      - ip address 192.0.2.1 255.255.255.0
      - no shutdown
      - {send: exit, prompt: "fw1(config)# "}
      - &end {send: end, prompt: "fw1# "}
      - send: show running-config
        reply: |
          hostname fw1
          interface Management0/0
           nameif management
           security-level 100
           ip address 192.0.2.1 255.255.255.0
          mtu management 1500
      - &configure {send: configure terminal, prompt: "fw1(config)# "}
      - username admin password <secret:admin> privilege 15
      - aaa authentication ssh console LOCAL
      - ssh 192.0.2.0 255.255.255.0 management
      - *end
      - send: show running-config
        reply: |
          hostname fw1
          interface Management0/0
           nameif management
           security-level 100
           ip address 192.0.2.1 255.255.255.0
          mtu management 1500
          aaa authentication ssh console LOCAL
          ssh 192.0.2.0 255.255.255.0 management
          username admin password ***** pbkdf2 privilege 15
      - *configure
      - {send: crypto key generate ecdsa elliptic-curve 256 noconfirm, reply: "Keypair generation process begin. Please wait..."}
      - *end
      - {send: write memory, reply: "Building configuration...\n7413 bytes copied in 0.240 secs\n[OK]"}
      - {send: exit, reply: "Logoff\n\nType help or '?' for a list of available commands.", prompt: "fw1> "}
      - {send: exit, reply: "Logoff\n\nType help or '?' for a list of available commands."}
result: {status: SUCCESS, steps: [done, done, done, done]}
