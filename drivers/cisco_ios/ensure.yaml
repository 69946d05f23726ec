version: 1
cases:
  a port is emptied and shut down again, and a loopback removed:
    shown: |
      interface GigabitEthernet2
       no ip address
       shutdown
    before: |
      interface GigabitEthernet2
       description uplink
       ip address 192.0.2.1 255.255.255.0
       no shutdown
      interface Loopback1
       description own
    then_shown: |
      interface Loopback1
       description own
       no ip address
      interface GigabitEthernet2
       description uplink
       ip address 192.0.2.1 255.255.255.0
    sent: |
      interface GigabitEthernet2
       shutdown
       no ip address
       exit
      no interface Loopback1
      interface GigabitEthernet2
       no description
       exit
  one VLAN is taken out of a range:
    shown: vlan 11
    before: vlan 10-12
    then_shown: vlan 10-12
    declared: vlan 10
    sent: no vlan 12
  an entry goes into the middle of a list that the appliance has numbered:
    before: |
      ip access-list extended IN
       permit tcp any any eq 22
       deny ip any any
    then_shown: |
      ip access-list extended IN
       10 permit tcp any any eq 22
       20 deny   ip any any
    declared: |
      ip access-list extended IN
       permit tcp any any eq 22
       permit icmp any any
       deny ip any any
    sent: |
      ip access-list extended IN
       permit icmp any any
       no 20
       deny ip any any
       exit
  one entry leaves a numbered list:
    shown: access-list 10 permit 192.0.2.1
    before: access-list 10 permit 192.0.2.2
    sent: |
      ip access-list standard 10
       no permit 192.0.2.2
       exit
  a value that would be refused or merged is removed first:
    before: |
      ip prefix-list A seq 5 permit 10.0.0.0/8
      route-map IN permit 10
       match ip address prefix-list A
    declared: |
      ip prefix-list A seq 5 permit 10.0.0.0/16
      route-map IN permit 10
       match ip address prefix-list B
    sent: |
      no ip prefix-list A seq 5 permit 10.0.0.0/8
      ip prefix-list A seq 5 permit 10.0.0.0/16
      route-map IN permit 10
       no match ip address prefix-list A
       match ip address prefix-list B
       exit
  a neighbor's AS is replaced in place:
    shown: router bgp 65000
    before: |
      router bgp 65000
       neighbor 192.0.2.2 remote-as 65001
    declared: |
      router bgp 65000
       neighbor 192.0.2.2 remote-as 65002
       network 10.0.0.0
    sent: |
      router bgp 65000
       neighbor 192.0.2.2 remote-as 65002
       network 10.0.0.0
       exit
  an account is known by its hash, and a displaced banner comes back:
    shown: |
      banner motd ^C
      Old
      ^C
    before: |
      username ops privilege 15 secret 0 plain
      banner motd #
      New
      #
    then_shown: |
      username ops privilege 15 secret 9 $9$salt$hash
      banner motd ^C
      New
      ^C
    sent: |
      banner motd ^
      Old
      ^
      no username ops
  other spellings and defaults hold:
    shown: |
      ip domain-name example.net
      logging host 192.0.2.9
      ntp server 192.0.2.9
    declared: |
      ip domain name example.net
      logging 192.0.2.9
      logging trap informational
      ntp server 192.0.2.9
