version: 1
description: Cisco IOS and IOS XE
evidence:
  kind: simulator
  detail: >-
    fake-switches 1.5: login, enable, VLANs, a rejected line and save. Cisco's mocks in unicon.plugins 26.9: logins,
    setup dialogs and reloads. Recordings of IOS XE 17.9: read-only commands. Errors were checked against
    unicon.plugins, and the save and the rollback against Genie 26.9. The rules of `ensure` follow hier_config
    32e6076 and cisco.ios ad788df, and have run only on fake-switches and a fake. Unchecked: the revert timer

ntc_platform: cisco_ios

transports:
  ssh: {}
  telnet: {}

# A question mark brings up help as soon as it is typed, except after Ctrl-V.
literal_next: {key: "\x16", before: '\?'}
# `| redirect` writes a file.
values: {refuse: '\|'}

login:
  'highlighted entry will be executed automatically in \d+s\.$': ''
  'initial configuration dialog\? \[yes/no\]:$': 'no'
  'terminate autoinstall\? \[yes\]:$': 'yes'
  'basic management setup\? \[yes/no\]:$': 'no'
  '^(Enter|Confirm) enable secret( \[<Use current secret>\])?:$': <enable_password>
  # Only where the second choice is to save, or no second choice is shown.
  '\b2\W+Save this configuration[^\n]*\nEnter your selection( \[2\])?:$': '2'
  '\A([^2]*\n)?Enter your selection( \[2\])?:$': '2'

modes:
  # A state may stand around the name: (unlicensed)r1#, r1(maint-mode)#.
  user:
    prompt: '(?!rommon\d*>|grub>)(\(unlicensed\))?(?P<name>\w[\w.@:/-]*)(\(([a-z-]+-mode|standby|boot|diag)\))*>'
  enable:
    prompt: '(\(unlicensed\))?(?P<name>\w[\w.@:/-]*)(\(((maint|recovery|rp-rec)-mode|standby|boot|diag)\))*#'
    from: user
    enter: enable
    leave: disable
  configure:
    # Not every section's name starts with "config": there are (dhcp-config) and (ca-trustpoint).
    prompt: '(\(unlicensed\))?(?P<name>\w[\w.@:/-]*)(\((?!tcl\))[^()]+\))+#'
    from: enable
    enter: configure terminal
    leave: exit
mode: enable

questions:
  'remove all username related configurations.*\[confirm\]$': ''

reads: '^(sh(ow?)?|dir|more) (?!.*\| *[art])'
setup: [terminal length 0, terminal width 0]
ready: {command: show version, expect: (?i)cisco}
logs:
  - '%Error opening tftp://255\.255\.255\.255/'
  - 'Guestshell destroyed successfully'

errors:
  # After a command, whatever starts with '%' is an error, but for log messages and these notices.
  - >-
    (?x) ^\s*%(?! [A-Z0-9_-]+-[0-7]-\w+ | \s*(
      (?i:warning|note|portfast|please\ note)
      | Generating\  | The\ key\ modulus | The\ subject\ name | Include\ the | Key\ pair\ was
      | You\ already\ have | They\ will\ be\ replaced | Certificate\ successfully | Router\ Certificate\ successfully
      | Applying\ VLAN | Error\ opening\ tftp://255\.255\.255\.255/
    ))
  - &command '(?i)^Command (rejected|authorization failed)'
  - &error '^(ERROR:|Bad mask|Rollback aborted|This command is not supported|Standby console disabled)'
busy:
  - '(?i)^%? ?Configuration (mode )?(is )?locked'
  - '^Config mode cannot be entered during'
  - '^% Deletion of RD in progress'
  - '^%Rollback Confirmed Change is already'

blocks:
  # The delimiter is one character, also where it is typed as "^C".
  '^banner [a-z-]+ +(\S)': <1>
  '^aaa authentication (?:banner|fail-message) +(\S)': <1>
  '^crypto pki (?:authenticate \S+|import \S+ certificate)$': ^quit$
  '^macro name \S+$': '@'

config:
  mode: configure
  refusals:
    - '^% ?(Invalid|Incomplete|Ambiguous|Unknown|Unrecognized|Bad |Failed to (create|commit))'
    - '^% ?(Error: Password|ERROR:|Insertion failed|Failed to add ace|Specify remote-as|Policy commands not allowed)'
    - '^% ?(\S+ overlaps with|VRF \S+ not configured|IP +routing table \S+ does not exist|\S+ is linked to a VRF)'
    - '^(BGP is already running; AS is|Insufficient bandwidth|Invalid policy name|\S+ / \S+ is an [Ii]nvalid network)'
    - *command
    - *error
  # Others are read back. These come with lines that are not shown, or not yet.
  notices:
    - '^% ?(Generating |The key modulus|The subject name|Include the|Key pair was|You already have|They will be)'
    - '^(The name for the keys will be|Choose the size of the key|\s*General Purpose Keys|\s*a few minutes)'
    - '^(Certificate has the following|\s*Fingerprint |Trustpoint CA certificate accepted|% ?(Router )?Certificate succ)'
    - '^(\[OK\]|Building configuration|% ?Applying VLAN|% ?Access VLAN does not exist\. Creating)'
    - '^\s*(WARNING: Command has been added to the configuration using a type|Interface \S+ set to default)'
    - '^(Enter (TEXT message|macro commands|configuration commands)|%Error opening tftp://255\.255\.255\.255/)'
  show: show running-config
  show_inside: do show running-config
  show_saved: show startup-config
  ignore: '^(Building configuration|Current configuration ?:|! (Last|NVRAM|No) config|ntp clock-period)'
  transaction:
    begin:
      - &archive {command: show archive, expect: next archive file}
      - configure terminal revert timer idle <minutes>
    commit: configure confirm
    undo: {command: configure revert now, expect: Rollback Done}
    timer:
      begin: [*archive, configure terminal revert timer <minutes>]
      commit: []
      confirm: configure confirm
    unavailable: '`show archive`|config archive on|Invalid input'
  implied: '^(sequence )?\d+ (?=permit|deny|remark)| seq \d+'
  ensure:
    unseen:
      - '(username \S+ (.* )?|enable |neighbor \S+ |(tacacs|radius)-server )?(secret|password|key) (?![4-9] |chain |\d+$).+'
      - '(key-string|ntp authentication-key \d+ md5|ip ospf (authentication-key|message-digest-key \d+ md5)) (?!7 ).+'
      # Each is a default on some models, or while another line is absent.
      - 'switchport|neighbor \S+ activate|login|ip routing|ip domain[ -]lookup|negotiation auto'
    keys:
      '(username \S+) (?:.* )?(?:secret|password) .*': '\1'
      '(?s)(banner \S+) .*': '\1'
      '(route-map \S+) (?:permit|deny) (\d+)': '\1 \2'
      '((?:neighbor \S+ (?:route-map|(?:prefix|filter|distribute)-list))|ip access-group|access-class) \S+ (in|out)': '\1 \2'
    removals:
      '(description|name|neighbor \S+ description|banner \S+|enable (?:secret|password)|switchport trunk allowed vlan(?! add)) .*': 'no \1'
      '(username \S+) (?:.* )?(?:secret|password) .*': 'no \1'
      '((?:sequence )?\d+) (?:permit|deny) .*': 'no \1'
      # `no access-list 10 ...` would remove the whole list.
      'access-list (\d\d?|1[3-9]\d\d) (.*)': 'ip access-list standard \1\n no \2\n exit'
      'access-list (1\d\d|2[0-6]\d\d) (.*)': 'ip access-list extended \1\n no \2\n exit'
    takes:
      '(neighbor \S+) (?:remote-as \S+|peer-group)': '\1'
      '(username \S+) (?:.* )?(?:secret|password) .*': '\1'
    appended: '(ip(?:v6)? prefix-list \S+) (?:permit|deny) .*'
    removed_first:
      - '(\d+|ip(v6)? prefix-list \S+ seq \d+) (permit|deny) .*'
      - '(match (ip(v6)? address|as-path|community)|set (as-path prepend|community|ip next-hop)) .*'
    # It shows the delimiter as ^C, and would take that C for the first letter of the text.
    typed: {'(?s)(banner \S+) \^C(.*)\^C': '\1 ^\2^'}
    ranges: 'vlan ([\d,-]+)'
  rules:
    verbatim:
      - 'hostname \S+|ntp server [\w.:-]+|logging host [\d.]+|ip (domain name|name-server) \S+'
      - 'ip route [\d.]+ [\d.]+ [\d.]+|router (bgp|ospf) \d+|route-map \S+ (permit|deny) \d+'
      - 'ip prefix-list \S+ (seq \d+ )?(permit|deny) \S+( ge \d+)?( le \d+)?'
      - 'ip access-list (standard|extended) \S+|vrf definition \S+|interface (Loopback|Vlan|Tunnel|Port-channel)\d+'
      - 'snmp-server (location|contact) .+'
    defaults:
      - 'line (con|vty) .*|no (ip prefix-list|route-map|access-list) \S+'
      - 'interface \w*(Ethernet|GigE|Serial)[\d/]+|logging (trap informational|facility local7)'
    single:
      - 'hostname|snmp-server (location|contact)|ip(v6)? prefix-list \S+ (seq \d+|description)|enable (secret|password)'
      - 'ip domain[ -]name|ip default-gateway|clock timezone|ntp (source|server (vrf \S+ )?\S+|authentication-key \d+)'
      - 'logging (buffered|console|monitor|trap|facility|source-interface(?= \S+$))|(tacacs|radius)-server key'
    forms:
      '(?s)(banner \S+) (\S)(.*)\2': '\1 ^C\3^C'
      'logging ([\d.]+)': 'logging host \1'
      'ip domain name (.*)': 'ip domain-name \1'
      'ip domain-name (.*)': 'ip domain name \1'
    ordered: 'access-list \d+ .*'
    sections:
      'interface (?!range )\S+':
        verbatim:
          - 'description .+|shutdown|ip address \d[\d.]+ [\d.]+( secondary)?|ip helper-address [\d.]+'
          - 'switchport (mode (access|trunk)|access vlan (?!1$)\d+)|ip access-group \S+ (in|out)|vrf forwarding \S+'
        defaults: 'no ip address|switchport (access|trunk native) vlan 1|(ip )?mtu 1500'
        single:
          - 'description|ip address(?= \S+( \S+)?$)|(ip )?mtu|bandwidth|speed|duplex|encapsulation|vrf forwarding'
          - 'switchport (mode|(access|voice|trunk native) vlan|trunk allowed vlan(?! add))|channel-group'
          - 'ip ospf (cost|network|authentication-key|message-digest-key \d+)'
      'router bgp .*':
        verbatim: 'bgp router-id [\d.]+|neighbor \S+ (remote-as \d+|description .+|shutdown|peer-group( \S+)?)'
        defaults: 'address-family .*|no neighbor \S+'
        single: 'bgp router-id|neighbor \S+ (remote-as|description|password|update-source|ebgp-multihop|timers)'
        membership: 'neighbor (\S+) peer-group (\S+)'
        forms:
          'address-family ipv4': address-family ipv4 unicast
          'address-family ipv4 unicast': address-family ipv4
        sections: {'address-family .*': {}}
      'ip access-list standard \S+':
        <<: &list {ordered: '(permit|deny|remark) .*', single: '(sequence )?\d+(?= permit| deny)'}
        forms: {'((?:\d+ )?(?:permit|deny)) host (.*)': '\1 \2'}
      'ip access-list extended \S+|ipv6 access-list \S+': *list
      'vlan [\d,-]+': {single: name}
      'route-map .*':
        single:
          - 'description|match (ip(v6)? address( prefix-list)?|as-path|community)'
          - 'set (local-preference|metric|weight|as-path prepend|community|ip next-hop)'
      'line .*': {single: 'exec-timeout|password|transport (input|output)', defaults: exec-timeout 10 0}
      '(tacacs|radius) server \S+': {single: 'address|key'}
      '(interface range|router|vrf definition|class-map|policy-map|ip dhcp pool) .*': {}

save:
  command: write memory
  expect: '\bOK\b'
  answers: {'Overwrite the previous NVRAM configuration\? ?\[confirm\]': ''}
set_password:
  lines: username <username> secret 0 <new_password>
  # Only removing the account would turn its password into a secret.
  if_refused:
    Can not have both a user password and a user secret: username <username> password 0 <new_password>
put: scp
reboot:
  command: reload
  answers:
    'Save\? \[yes/no\]:': 'no'
    '(?i)(proceed with (quick |fast )?reload( anyway)?|reload the entire shelf)\?? ?\[confirm\]': ''
