version: 1
description: Arista EOS
evidence:
  kind: recordings
  detail: Recordings of EOS 4.29 cover read-only commands only. The rest is from documentation

transports:
  ssh: {}
  telnet: {}

unsendable: '\?'
# What follows a '|' is given to a shell.
values: {refuse: '[;|>&`]|\$\('}

modes:
  # A chassis adds its supervisor, and a session its VRF: leaf(s1)(vrf:mgmt)#.
  user:
    prompt: '(?P<name>\w[\w.-]*)(\((s\d|vrf:[^()]+)\))*>'
  enable:
    prompt: '(?P<name>\w[\w.-]*)(\((s\d|vrf:[^()]+)\))*#'
    from: user
    enter: enable
    leave: disable
  configure:
    prompt: '(?P<name>\w[\w.-]*)(\((s\d|vrf:[^()]+)\))*\(config(?!-s-)[^()]*\)#'
    from: enable
    enter: configure terminal
    leave: end
  session:
    prompt: '(?P<name>\w[\w.-]*)(\((s\d|vrf:[^()]+)\))*\(config-s-[^()]*\)#'
    from: enable
    enter: configure session <name>
    leave: end
mode: enable

reads: '^sh(ow?)? [^;>|]*(\| *(include|exclude|begin|section|json|no-more)\b[^;>|]*)*$'
setup: [terminal length 0, terminal width 32767]
ready: {command: show version, expect: Software image version}

# Warnings start with '!'.
errors: '^% '
busy:
  - 'Maximum number of pending sessions has been reached'
  - '(?i)^% .*(pending ?commit ?timer|configuration lock)'

blocks:
  '^(?:banner (?:login|motd)|comment)$': ^EOF$

config:
  mode: configure
  notices: '^(! Access VLAN does not exist\. Creating|Enter TEXT message)'
  show: 'show running-config | no-more | exclude ! Time:'
  show_inside: show running-config | no-more
  show_saved: show startup-config | no-more
  implied: '^\d+ (?=permit|deny|remark)| seq \d+'
  rules:
    verbatim:
      - 'hostname \S+|ip routing|ntp server [\w.-]+|router (bgp|ospf) \d+|vrf instance \S+|ip access-list \S+'
      - 'ip route \S+/\d+ [\d.]+|route-map \S+ (permit|deny) \d+|interface (Loopback|Vlan|Port-Channel)\d+'
    defaults: 'no (ip prefix-list|route-map) \S+'
    single: hostname
    sections:
      'interface \S+':
        verbatim: 'description .+|shutdown|ip address [\d.]+/\d+|switchport (mode trunk|access vlan (?!1$)\d+)'
        defaults: switchport mode access
        single: 'description|mtu|switchport (mode|access vlan)'
      'vlan \d+': {verbatim: 'name \S+', single: name}
      'router bgp .*':
        verbatim: 'router-id [\d.]+|neighbor \S+ (remote-as \d+|description .+|shutdown)|network \S+/\d+'
        defaults: 'no neighbor \S+'
        single: 'router-id|neighbor \S+ (remote-as|description)'
        sections: {'(address-family|vrf) .*': {}}
      '(router|route-map|vrf instance|ip access-list|management) .*': {}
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
reboot: reload now
