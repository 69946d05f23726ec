version: 1
cases:
  a port goes back to what it was:
    shown: |
      interface GigabitEthernet0/1
       shutdown
       no nameif
       no security-level
       no ip address
    before: |
      interface GigabitEthernet0/1
       nameif inside
       security-level 100
       ip address 192.0.2.1 255.255.255.0
       no shutdown
    then_shown: |
      interface GigabitEthernet0/1
       nameif inside
       security-level 100
       ip address 192.0.2.1 255.255.255.0
      mtu inside 1500
    sent: |
      interface GigabitEthernet0/1
       shutdown
       no ip address
       no security-level
       no nameif
       exit
  an entry goes into the middle of a list:
    shown: access-list IN extended deny ip any any
    declared: [access-list IN extended permit icmp any any, access-list IN extended deny ip any any]
    sent: |
      access-list IN extended permit icmp any any
      no access-list IN extended deny ip any any
      access-list IN extended deny ip any any
  an account is cleared:
    before: username ops password plain privilege 15
    then_shown: username ops password ***** pbkdf2 privilege 15
    sent: clear configure username ops
  a mask is never sent as a secret:
    shown: enable password ***** pbkdf2
    before: enable password $sha512$5000$hash pbkdf2
    refused: only how it is shown
  a banner that loses a line is written again:
    before: [banner motd One, banner motd Two]
    declared: banner motd One
    sent: |
      no banner motd Two
      banner motd One
