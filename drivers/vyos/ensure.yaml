version: 1
cases:
  quotes are no difference:
    shown: set interfaces ethernet eth1 address '192.0.2.1/24'
    declared: set interfaces ethernet eth1 address 192.0.2.1/24
  a port stays, and its VLAN goes:
    before: |
      set interfaces ethernet eth1 description 'Office network'
      set interfaces ethernet eth1 vif 10 address 192.0.2.1/24
    sent: |
      delete interfaces ethernet eth1 vif
      delete interfaces ethernet eth1 description
  an account is known by its hash:
    before: set system login user ops authentication plaintext-password plain
    then_shown: set system login user ops authentication encrypted-password '$6$salt$hash'
    sent: delete system login user ops
  one rule is changed, and another withdrawn:
    before: |
      set policy prefix-list IN rule 10 action permit
      set policy prefix-list IN rule 10 prefix 10.0.0.0/8
      set policy prefix-list IN rule 20 action permit
      set policy prefix-list IN rule 20 prefix 172.16.0.0/12
    declared: |
      set policy prefix-list IN rule 10 action deny
      set policy prefix-list IN rule 10 prefix 10.0.0.0/8
    sent: |
      delete policy prefix-list IN rule 20
      set policy prefix-list IN rule 10 action deny
