version: 1
source: documentation
description: Auto-provisioning is stopped and the password is set, at the console. The change has a checkpoint.
job: ../../../templates/jobs/cisco-nxos.yaml
inputs: {console: 192.0.2.9, console_port: 7001, address: 192.0.2.1/24}
connections:
  - dialog:
      - reply: "2026 Jan  5 08:02:14 switch %$ VDC-1 %$ %POAP-2-POAP_INITED: POAP process initialized"
        ask: "Abort Power On Auto Provisioning [yes - continue with normal setup, skip - bypass password and basic configuration, no - continue with Power On Auto Provisioning] (yes/skip/no)[no]: "
      - send: "yes"
        reply: "Disabling POAP.......\n         ---- System Admin Account Setup ----"
        ask: "Do you want to enforce secure password standard (yes/no) [y]: "
      - {send: "yes", ask: '  Enter the password for "admin": '}
      - {send: <secret:admin>, ask: '  Confirm the password for "admin": '}
      - {send: <secret:admin>, ask: "Would you like to enter the basic configuration dialog (yes/no): "}
      - {send: "no", reply: User Access Verification, ask: " login: "}
      - {send: admin, ask: "Password: "}
      - {send: <secret:admin>, reply: Cisco NX-OS Software, prompt: "switch# "}
      - terminal length 0
      - terminal width 511
      - {send: show version, reply: Cisco Nexus Operating System (NX-OS) Software}
      - send: show running-config
        reply: |
          vdc switch id 1
            limit-resource vlan minimum 16 maximum 4094
          vlan 1
          interface mgmt0
            vrf member management
      - {send: no checkpoint <transaction:name>, reply: "ERROR: Checkpoint Name doesn't exist"}
      - {send: checkpoint <transaction:name>, reply: .Done}
      - {send: configure terminal, reply: "Enter configuration commands, one per line. End with CNTL/Z.", prompt: "switch(config)# "}
      - {send: hostname leaf1, prompt: "leaf1(config)# "}
      - {send: interface mgmt0, prompt: "leaf1(config-if)# "}
      - ip address 192.0.2.1/24
      - &out {send: exit, prompt: "leaf1(config)# "}
      - {send: vlan 10, prompt: "leaf1(config-vlan)# "}
      - *out
      - {send: end, prompt: "leaf1# "}
      - {send: no checkpoint <transaction:name>, reply: Done}
      - send: show running-config
        reply: |
          hostname leaf1
          vdc leaf1 id 1
            limit-resource vlan minimum 16 maximum 4094
          vlan 1,10
          interface mgmt0
            vrf member management
            ip address 192.0.2.1/24
      - send: copy running-config startup-config
        reply: |
          [########################################] 100%
          Copy complete, now saving to disk (please wait)...
          Copy complete.
      - {send: exit, reply: User Access Verification, ask: "leaf1 login: "}
result: {status: SUCCESS, steps: [done, done]}
