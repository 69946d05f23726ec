version: 1
cases:
  a rule goes before the address that it uses, and the tables stay:
    before: |
      set address web ip-netmask 192.0.2.10/32
      set rulebase security rules "Allow web" destination web
      set rulebase security rules "Allow web" action allow
    sent: |
      delete rulebase security rules "Allow web"
      delete address web
  one member leaves a list:
    shown: set address-group servers static a
    before: set address-group servers static [ b c ]
    then_shown: set address-group servers static [ a b c ]
    declared: set address-group servers static b
    sent: delete address-group servers static c
  the factory's name comes back:
    shown: set deviceconfig system hostname PA-VM
    before: set deviceconfig system hostname fw1
    sent: set deviceconfig system hostname PA-VM
  a secret that is shown encrypted is not missing:
    before: &secret set shared server-profile radius R server one secret plain
    then_shown: set shared server-profile radius R server one secret -AQ==cipher
    declared: *secret
