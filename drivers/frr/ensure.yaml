version: 1
cases:
  a neighbor's AS is replaced in place:
    before: |
      router bgp 65000
       neighbor 192.0.2.2 remote-as 65001
    declared: |
      router bgp 65000
       neighbor 192.0.2.2 remote-as 65002
    sent: |
      router bgp 65000
       neighbor 192.0.2.2 remote-as 65002
       exit
  a neighbor does not take another's line with it:
    shown: |
      router bgp 65000
       neighbor 192.0.2.2 remote-as 65001
       neighbor 192.0.2.2 description theirs
    declared:
      lines: router bgp 65000
      exclusive: router bgp 65000 neighbor 192.0.2.2 remote-as
    refused: would take others' lines
  a description is removed without its text:
    shown: |
      interface lo
       ip address 192.0.2.1/32
    before: |
      interface lo
       description own
    sent: |
      interface lo
       no description
       exit
  an entry is found under the number that it was given:
    before: [ip prefix-list IN permit 10.0.0.0/8, ip prefix-list IN deny any]
    then_shown: |
      ip prefix-list IN seq 5 permit 10.0.0.0/8
      ip prefix-list IN seq 10 deny any
    declared: ip prefix-list IN deny any
    sent: no ip prefix-list IN seq 5 permit 10.0.0.0/8
  a network is found in its address family:
    shown: |
      router bgp 65000
       address-family ipv4 unicast
        network 10.0.0.0/8
    declared: |
      router bgp 65000
       network 10.0.0.0/8
