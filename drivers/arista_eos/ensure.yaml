version: 1
cases:
  a routed port becomes a switch port again:
    shown: interface Ethernet1
    before: |
      interface Ethernet1
         no switchport
         ip address 192.0.2.1/31
         no shutdown
    then_shown: |
      interface Ethernet1
         no switchport
         ip address 192.0.2.1/31
    sent: |
      interface Ethernet1
       no ip address 192.0.2.1/31
       switchport
       exit
  VLANs are found in a range:
    shown: vlan 10-12,20
    declared: [vlan 11, vlan 20, vlan 30]
    sent: |
      vlan 30
       exit
  entries are removed by their numbers:
    shown: |
      ip access-list IN
         10 permit icmp any any
    before: |
      ip access-list IN
         permit tcp any any eq ssh
      ip prefix-list A
         seq 10 permit 10.0.0.0/8
    then_shown: |
      ip access-list IN
         10 permit icmp any any
         20 permit tcp any any eq ssh
      ip prefix-list A
         seq 10 permit 10.0.0.0/8
    declared: |
      ip prefix-list A
         seq 10 permit 10.0.0.0/16
    sent: |
      ip prefix-list A
       no seq 10
       seq 10 permit 10.0.0.0/16
       exit
      ip access-list IN
       no 20
       exit
  an account and a banner are withdrawn:
    before: |
      username ops privilege 15 secret 0 plain
      banner motd
      Keep out
      EOF
    then_shown: |
      username ops privilege 15 secret sha512 $6$salt$hash
      banner motd
      Keep out
      EOF
    sent: |
      no banner motd
      no username ops
  a neighbor's route map is replaced in place:
    before: |
      router bgp 65000
         neighbor 192.0.2.2 route-map A in
    declared: |
      router bgp 65000
         neighbor 192.0.2.2 route-map B in
    sent: |
      router bgp 65000
       neighbor 192.0.2.2 route-map B in
       exit
