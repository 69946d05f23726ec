version: 1
description: Cisco NX-OS
evidence:
  kind: simulator
  detail: >-
    Cisco's mocks in unicon.plugins 26.9: logins, setup dialogs and reloads. Recordings of NX-OS 10.4: read-only
    commands. Errors were checked against unicon.plugins, and the save against Genie 26.9. The rules of `ensure` follow
    hier_config 32e6076 and cisco.nxos 154aa54, and have run only as cases. Unchecked: checkpoints, and Ctrl-V

ntc_platform: cisco_nxos

transports:
  ssh: {}
  telnet: {}

literal_next: {key: "\x16", before: '\?'}
# A second command, a pipe, a redirection, and a variable.
values: {refuse: '[;|>`"]|\$\('}

login:
  '(Auto Provisioning|Skip POAP).*\(yes/(skip/)?no\) ?\[no?\]:$': 'yes'
  'enforce secure password standard \(yes/no\)( \[y\])?:$': 'yes'
  '^(Enter|Confirm) the password for "admin":$': <new_password>
  'enable admin vdc ?\(yes/no\) ?\[n\]:$': 'no'
  'Boot up system with default vdc \(yes/no\) \[y\]:$': 'yes'
  'basic configuration dialog \(yes/no\):$': 'no'

modes:
  exec:
    prompt: '(?P<name>\w[\w.-]*)(\((maint-mode|standby)\))*#'
  configure:
    # Not every section's name starts with "config": there is (conf-tm-dest). (boot) is the recovery shell.
    prompt: '(?P<name>\w[\w.-]*)(\((?!boot\))[^()]+\))+#'
    from: exec
    enter: configure terminal
    leave: end
mode: exec

reads: '^sh(ow?)? [^;>|]*(\| *(include|exclude|begin|section|grep|json|no-more)\b[^;>|]*)*$'
setup: [terminal length 0, terminal width 511]
ready: {command: show version, expect: NX-OS}
logs: '\d{4} [A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d(\.\d+)? \S+ %\$ VDC-\d+ %\$ '

errors:
  - '(?i)^\s*%(?! ?(warning|note)\b)'
  - &error '(?i)^(error\b|syntax error|invalid (value|range|interface)|command rejected)'
  - &password '(?i)^(wrong password|password is weak|rollback failed)'
  - 'command failed\.*aborting|(deleting this image is not allowed|this server name is not permitted)$'
  - &list '(?i)^(duplicate sequence number|cannot apply )'
busy: '^Configuration update aborted'

blocks:
  '^banner (?:motd|exec) +(\S)': <1>
  '^crypto ca authenticate \S+$': ^END OF INPUT$

config:
  mode: configure
  refusals:
    - '(?i)^\s*% ?(invalid|incomplete|ambiguous|permission denied|can not open|not supported|fail|abort)'
    - *error
    - *password
    - *list
  notices: '^Enter (TEXT message|configuration commands)'
  show: show running-config
  show_inside: show running-config
  show_saved: show startup-config
  ignore: '^!'
  implied: '^\d+ (?=permit|deny|remark)| seq \d+| use-vrf default'
  ensure:
    unseen:
      - '(username \S+ password|password|(tacacs|radius)-server key) (?![3-9] ).+|ntp authentication-key .*'
      - '(?s:banner .*)'
      # The model and `system default switchport` decide which of these is a default.
      - 'shutdown|switchport'
    keys:
      '(?s)(banner \S+) .*': '\1'
      '(route-map \S+) (?:permit|deny) (\d+)': '\1 \2'
      '(route-map|prefix-list|ip (?:port )?access-group) \S+ (in|out)': '\1 \2'
    removals:
      '(description|name|banner \S+|switchport trunk allowed vlan(?! add)) .*': 'no \1'
      '(username \S+) password .*': 'no \1'
      '(\d+) (?:permit|deny|remark) .*': 'no \1'
    takes:
      '(username \S+) password .*': '\1'
      'feature (bgp|ospf|ospfv3|isis|eigrp)': 'router \1'
      'feature vpc': vpc domain
    appended: '(ip(?:v6)? prefix-list \S+) (?:permit|deny) .*'
    removed_first:
      - '(\d+|ip(v6)? prefix-list \S+ seq \d+) (permit|deny|remark) .*'
      - 'match (ip(v6)? address|as-path|community) .*'
    # The first context has the switch's name, and each account is an SNMP user too.
    automatic: 'vdc \S+ id 1|snmp-server user .* localized(V2)?key.*|username \S+ passphrase lifetime 99999 .*'
    ranges: 'vlan ([\d,-]+)'
  rules:
    verbatim:
      - 'hostname \S+|feature (bgp|ospf|lacp|vpc|interface-vlan)|router (bgp|ospf) \d+|vrf context \S+'
      - 'ip route \S+/\d+ [\d.]+|ip access-list \S+|route-map \S+ (permit|deny) \d+'
      - 'ip prefix-list \S+ (seq \d+ )?(permit|deny) \S+'
    defaults: 'no (ip prefix-list|route-map) \S+|interface (Ethernet[\d/]+|mgmt0|Vlan1)|line (console|vty)'
    single:
      - 'hostname|ip(v6)? prefix-list \S+ (seq \d+|description)|ip domain-name|clock timezone|snmp-server (location|contact)'
      - 'username \S+ password|(tacacs|radius)-server key|ntp (source-interface|server \S+|authentication-key \d+)'
      - 'logging (server \S+|console|monitor|source-interface)'
    sections:
      'interface \S+':
        verbatim: 'description .+|ip address [\d.]+/\d+|switchport (mode trunk|access vlan (?!1$)\d+)'
        defaults: 'switchport (mode access|(access|trunk native) vlan 1)|mtu 1500'
        single:
          - 'description|mtu|speed|duplex|vrf member|channel-group|ip address(?= \S+$)|ip ospf cost'
          - 'switchport (mode|(access|trunk native) vlan|trunk allowed vlan(?! add))'
      'vlan \d+': {verbatim: 'name \S+', single: name}
      'router bgp .*':
        single: router-id
        sections:
          'neighbor .*': &neighbor
            verbatim: 'remote-as \d+|description .+'
            single: 'remote-as|description|password|update-source|ebgp-multihop'
            sections: {'address-family .*': {}}
          'vrf .*': {sections: {'neighbor .*': *neighbor, 'address-family .*': {}}}
          'address-family .*': {}
      'ip(v6)? access-list \S+': {ordered: '(permit|deny|remark) .*', single: '\d+'}
      'route-map .*':
        single:
          - 'description|match (ip(v6)? address prefix-list|as-path|community)'
          - 'set (local-preference|metric|weight|as-path prepend|community|ip next-hop)'
      '(router|vrf context|line) .*': {}
  transaction:
    begin:
      # One that a killed worker has left.
      - {command: no checkpoint <name>, optional: true}
      - checkpoint <name>
    commit: no checkpoint <name>
    undo:
      - {command: rollback running-config checkpoint <name>, expect: (?i)completed successfully|patch is empty}
      - {command: no checkpoint <name>, optional: true}
    others:
      history: show accounting log | include "cmd=configure" | exclude "user=<username>:" | last 5
      change: '^.*:type=update:.*?:user=(?!<username>:)[^:]+(?=:cmd=configure.*SUCCESS)'
    unavailable: (?i)fcoe

save:
  command: copy running-config startup-config
  # An old release ends at the first of its two messages.
  expect: '^Copy complete(\.|, now saving to disk.*\Z)'
set_password:
  lines: username <username> password 0 <new_password>
put: scp
reboot:
  command: reload
  answers:
    '(reboot (the system|this supervisor module)\.|reload the chassis, Proceed) \(y/n\) ?\?': y
    '^Do you want to continue\? \(y/n\) \[n\]': y
