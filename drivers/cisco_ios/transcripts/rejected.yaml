version: 1
source: documentation
description: With an archive, a rejected line undoes those before it, and nothing is saved.
job: ../../../templates/jobs/cisco-ios-vlans.yaml
inputs: {address: 192.0.2.1, vlans: [{id: 10, name: staff}, {id: 5000, name: guests}]}
connections:
  - dialog:
      - prompt: sw1#
      - terminal length 0
      - terminal width 0
      - {send: show version, reply: "Cisco IOS Software, Version 15.2(7)E"}
      - &shown {send: show running-config, reply: "hostname sw1\nvtp mode transparent\nend"}
      - {send: show archive, reply: "The next archive file will be named flash:archive-1"}
      - {send: configure terminal revert timer 2, prompt: sw1(config)#}
      - {send: vlan 10, prompt: sw1(config-vlan)#}
      - name staff
      - {send: exit, prompt: sw1(config)#}
      - send: vlan 5000
        reply: "Command rejected: Bad VLAN list - character #5 (EOL) delimits a VLAN\nnumber (5000) out of the range 1..4094."
        prompt: sw1(config)#
      - {send: exit, prompt: sw1#}
      - send: configure revert now
        reply: "Rollback Confirmed Change: rolling to:flash:archive-1\n\nTotal number of passes: 1\nRollback Done"
      - *shown
      - *shown
result: {error: rejected, reason: "`vlan 5000` .*Bad VLAN list"}
