version: 1
source: documentation
description: Both passwords are refused during the boot. Then come a banner, the forced change, and the wait for the data plane.
job: ../../../templates/jobs/paloalto-panos.yaml
inputs: {address: 192.0.2.1}
connections:
  - {fails: unreachable, for: 4m}
  - {fails: refused, password: <secret:admin>}
  - {fails: refused, password: admin}
  - {fails: refused, password: <secret:admin>}
  - challenges:
      - {ask: "Do you accept and acknowledge the statement above ? (yes/no) : ", send: "yes"}
      - {ask: "Password: ", send: admin}
    dialog:
      - ask: "Enter old password : "
      - {send: admin, ask: "Enter new password : "}
      - {send: <secret:admin>, ask: "Confirm password   : "}
      - {send: <secret:admin>, reply: Password changed, prompt: "admin@PA-VM> "}
      - set cli scripting-mode on
      - set cli terminal width 500
      - set cli pager off
      - set cli config-output-format set
      - {send: show chassis-ready, reply: "no"}
  - password: <secret:admin>
    dialog:
      - prompt: "admin@PA-VM> "
      - set cli scripting-mode on
      - set cli terminal width 500
      - set cli pager off
      - set cli config-output-format set
      - {send: show chassis-ready, reply: "yes"}
      - &configure {send: configure, reply: "Entering configuration mode\n[edit]", prompt: "admin@PA-VM# "}
      - {send: show, reply: "set deviceconfig system hostname PA-VM\n[edit]"}
      - {send: exit, reply: Exiting configuration mode, prompt: "admin@PA-VM> "}
      - *configure
      - {send: set deviceconfig system hostname fw1, reply: "[edit]"}
      - {send: set address "office" ip-netmask 198.51.100.0/24, reply: "[edit]"}
      - {send: top, reply: "[edit]"}
      - {send: commit, reply: Commit job 2 is in progress. Use Ctrl+C to return to command prompt}
      - {after: 50s, reply: "....55%70%98%.......100%\nConfiguration committed successfully\n\n[edit]", prompt: "admin@fw1# "}
      - &exit {send: exit, reply: Exiting configuration mode, prompt: "admin@fw1> "}
      - {<<: *configure, prompt: "admin@fw1# "}
      - send: show
        reply: |
          set deviceconfig system hostname fw1
          set address office ip-netmask 198.51.100.0/24
          [edit]
      - *exit
result: {status: SUCCESS, steps: [done]}
