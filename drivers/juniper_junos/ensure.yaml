version: 1
cases:
  a neighbor goes whole, and its group stays:
    shown: set protocols bgp group up type external
    before: |
      set protocols bgp group up neighbor 192.0.2.2 peer-as 65001
      set protocols bgp group up neighbor 192.0.2.2 authentication-key plain
    then_shown: |
      set protocols bgp group up type external
      set protocols bgp group up neighbor 192.0.2.2 authentication-key "$9$cipher"
      set protocols bgp group up neighbor 192.0.2.2 peer-as 65001
    sent: delete protocols bgp group up neighbor 192.0.2.2
  an account goes with the number that it was given:
    before: |
      set system login user ops class operator
      set system login user ops authentication plain-text-password-value plain
    then_shown: |
      set system login user ops uid 2001
      set system login user ops class operator
      set system login user ops authentication encrypted-password "$6$salt$hash"
    sent: delete system login user ops
  a line that ours has hidden stays:
    shown: set interfaces ge-0/0/1 unit 0 family inet
    before: set interfaces ge-0/0/1.0 family inet address 192.0.2.1/24
    then_shown: set interfaces ge-0/0/1 unit 0 family inet address 192.0.2.1/24
    sent: delete interfaces ge-0/0/1 unit 0 family inet address 192.0.2.1/24
  a displaced value comes back:
    shown: set snmp location "old hall"
    before: set snmp location "new hall"
    sent: set snmp location "old hall"
  a value that another starts with is not taken for it:
    shown: set snmp name "edge one"
    declared: set snmp name edge
    sent: set snmp name edge
  a list is its members:
    shown: set interfaces ge-0/0/2 unit 0 family ethernet-switching vlan members a
    declared: set interfaces ge-0/0/2 unit 0 family ethernet-switching vlan members [ a b ]
    sent: set interfaces ge-0/0/2 unit 0 family ethernet-switching vlan members b
  what was deleted or deactivated comes back:
    shown: |
      set system services telnet
      set protocols lldp interface all
    before: [delete system services telnet, deactivate protocols lldp]
    then_shown: |
      set protocols lldp interface all
      deactivate protocols lldp
    sent: |
      activate protocols lldp
      set system services telnet
