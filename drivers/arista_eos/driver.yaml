version: 1
description: Arista EOS
evidence:
  kind: recordings
  detail: >-
    EOS 4.29, read-only commands. Errors were checked against arista.eos 666e420 and gnetcli 70eeb09, sessions and
    blocks against NAPALM ee70e63, `reload now` against pyeapi 1d35927, and the save against a published session.
    The rules of `ensure` follow hier_config 32e6076 and arista.eos, and have run only as cases. Unchecked: the texts of a lock and of a pending timer

ntc_platform: arista_eos

transports:
  ssh: {}
  telnet: {}

literal_next: {key: "\x16", before: '\?'}
# Only Ctrl-D ends its text.
unsendable: '^(do )?copy terminal:'
# What follows a '|' is given to a shell.
values: {refuse: '[;|>&`]|\$\('}

modes:
  # A chassis adds its supervisor, and a session its VRF: leaf(s1)(vrf:mgmt)#.
  user:
    prompt: '(?P<name>\w[\w.@:/-]*)(\([^()]+\))*>'
  enable:
    prompt: '(?P<name>\w[\w.@:/-]*)(\((s\d(-\w+)?|vrf:[^()]+|standby|maint|maint-mode)\))*#'
    from: user
    enter: enable
    leave: disable
  # Any other word in brackets is a section, whether or not it starts with "config".
  configure:
    prompt: '(?P<name>\w[\w.@:/-]*)(\((?!config-s-)[^()]+\))+#'
    from: enable
    enter: configure terminal
    leave: end
  session:
    prompt: '(?P<name>\w[\w.@:/-]*)(\([^()]+\))*\(config-s-[^()]*\)(\([^()]+\))*#'
    from: enable
    enter: configure session <name>
    leave: end
mode: enable

reads: '^sh(ow?)? [^;>|]*(\| *(include|exclude|begin|section|json|no-more)\b[^;>|]*)*$'
setup: [terminal length 0, terminal width 32767]
ready: {command: show version, expect: Software image version}

# Warnings start with '!'. The event monitor's "% Writing 0 Arp, ..." is output.
errors: '^%%? (?!Writing \d)'
busy:
  - 'Maximum number of pending sessions has been reached'
  - '(?i)^% .*(pending ?commit ?timer|configuration lock)'

blocks:
  '^(?:banner +(?:login|motd)|comment|code(?: +unit +\S+)?|ssl +(?:certificate|key))$': ^EOF$
  # The certificate, and then its key.
  '^protocol +https +certificate$': [^EOF$, ^EOF$]

config:
  mode: configure
  notices: '^(! Access VLAN does not exist\. Creating|Enter TEXT |(Enter|Type) .*\bEOF\b)'
  show: 'show running-config | no-more | exclude ! Time:'
  show_inside: show running-config | no-more
  show_saved: show startup-config | no-more
  implied: '^(seq )?\d+ (?=permit|deny|remark)| seq \d+'
  ensure:
    unseen:
      - '(username \S+ (.* )?secret|enable password|neighbor \S+ password|(tacacs|radius)-server key) (?!([57]|sha512) ).+'
      - 'ntp authentication-key \d+ \S+ (?!7 ).+'
    keys:
      '(username \S+) (?:.* )?(?:secret .*|nopassword)': '\1'
      '(?s)(banner \S+)\n.*': '\1'
      '(route-map \S+) (?:permit|deny) (\d+)': '\1 \2'
      '((?:neighbor \S+ (?:route-map|prefix-list))|ip access-group) \S+ (in|out)': '\1 \2'
    removals:
      '(description|name|neighbor \S+ description|enable password|switchport trunk allowed vlan(?! add)) .*': 'no \1'
      '(username \S+) (?:.* )?(?:secret .*|nopassword)': 'no \1'
      '((?:seq |ip prefix-list \S+ seq )?\d+) (?:permit|deny|remark) .*': 'no \1'
    takes: {'(username \S+) (?:.* )?(?:secret .*|nopassword)': '\1'}
    appended: '(ip prefix-list \S+) (?:permit|deny) .*'
    removed_first: '((seq |ip prefix-list \S+ seq )?\d+ (permit|deny|remark)|match (as-path|community)) .*'
    ranges: 'vlan ([\d,-]+)'
  rules:
    verbatim:
      - 'hostname \S+|ip routing|ntp server [\w.-]+|router (bgp|ospf) \d+|vrf instance \S+|ip access-list \S+'
      - 'ip route \S+/\d+ [\d.]+|route-map \S+ (permit|deny) \d+|interface (Loopback|Vlan|Port-Channel)\d+'
    defaults: 'no (ip prefix-list|route-map) \S+|interface (Ethernet|Management)[\d/]+|management (api \S+|ssh|console)'
    single:
      - 'hostname|dns domain|clock timezone|snmp-server (location|contact)|ip prefix-list \S+ seq \d+|enable password'
      - 'ntp (source|server (vrf \S+ )?\S+|authentication-key \d+)|(tacacs|radius)-server key'
      - 'logging (buffered|console|monitor|trap|facility|source-interface)'
    sections:
      'interface \S+':
        verbatim: 'description .+|shutdown|ip address [\d.]+/\d+|switchport (mode trunk|access vlan (?!1$)\d+)'
        defaults: 'switchport( mode access| (access|trunk native) vlan 1)?'
        single:
          - 'description|mtu|speed|vrf|channel-group|ip address(?= \S+$)'
          - 'switchport (mode|(access|trunk native) vlan|trunk allowed vlan(?! add))'
      'vlan \d+': {verbatim: 'name \S+', single: name}
      'router bgp .*':
        verbatim: 'router-id [\d.]+|neighbor \S+ (remote-as \d+|description .+|shutdown)|network \S+/\d+'
        defaults: 'no neighbor \S+'
        single: 'router-id|neighbor \S+ (remote-as|description|password|update-source|maximum-routes|peer group)'
        sections: {'(address-family|vrf) .*': {}}
      'ip(v6)? (access-list (standard )?|prefix-list )\S+': {ordered: '(permit|deny|remark) .*', single: '(seq )?\d+'}
      'route-map .*':
        single:
          - 'description|match (ip(v6)? address prefix-list|as-path|community)'
          - 'set (local-preference|metric|weight|as-path prepend|community|ip next-hop)'
      '(router|vrf instance|management) .*': {}
  transaction:
    mode: session
    show_inside: show session-config | no-more
    # The name of a finished session cannot be used again until that is removed.
    begin: {command: no configure session <name>, optional: true}
    commit: configure session <name> commit
    undo: {command: configure session <name> abort, notices: []}
    timer:
      commit: configure session <name> commit timer <hh:mm:ss>
      confirm: configure session <name> commit
    reserved: '^(commit|abort|configure)\b'

save: {command: copy running-config startup-config, expect: Copy completed successfully}
set_password:
  lines: username <username> secret 0 <new_password>
put: scp
# With `now` it asks nothing, and unsaved changes are lost.
reboot: reload now
