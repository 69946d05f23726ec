version: 1
cases:
  a VLAN is shown twice, and removed once:
    shown: vlan 1
    before: |
      vlan 10
        name staff
      vlan 11
    then_shown: |
      vlan 1,10-11
      vlan 10
        name staff
    declared: vlan 11
    sent: no vlan 10
  what follows from a name and an account is not put back:
    shown: |
      hostname switch
      vdc switch id 1
        limit-resource vlan minimum 16 maximum 4094
    before: [hostname leaf1, username ops password 0 plain role network-admin]
    then_shown: |
      hostname leaf1
      vdc leaf1 id 1
        limit-resource vlan minimum 16 maximum 4094
      username ops password 5 $5$salt$hash  role network-admin
      snmp-server user ops network-admin auth md5 0x01 priv 0x01 localizedkey
    declared: hostname leaf1
    sent: no username ops
  a port that is down by default is shut down again:
    shown: interface Ethernet1/1
    before: |
      interface Ethernet1/1
        no shutdown
    sent: |
      interface Ethernet1/1
       shutdown
       exit
  what the switch fills in is no difference:
    shown: |
      ntp server 192.0.2.9 use-vrf default
      ip access-list IN
        10 permit icmp any any
    declared: |
      ntp server 192.0.2.9
      ip access-list IN
        permit icmp any any
  a neighbor goes as a section:
    shown: router bgp 65000
    before: |
      router bgp 65000
        neighbor 192.0.2.2
          remote-as 65001
          address-family ipv4 unicast
    sent: |
      router bgp 65000
       no neighbor 192.0.2.2
       exit
  a feature does not take another's process with it:
    before: feature bgp
    then_shown: |
      feature bgp
      router bgp 65000
    refused: would take others' lines
