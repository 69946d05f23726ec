version: 1
description: Cisco ASA and ASAv
evidence:
  kind: simulator
  detail: >-
    Cisco's mocks in unicon.plugins 26.9: a login and reloads. Recordings of ASA 9.12: read-only commands. Errors were
    checked against unicon.plugins, the save against Netspoc-Approve 01b2901, and Ctrl-V against Cisco's guide.
    The rules of `ensure` have run only as cases, and few have a source. Unchecked: noconfirm, and the lock's message

ntc_platform: cisco_asa

transports:
  ssh: {}
  telnet: {}

literal_next: {key: "\x16", before: '\?'}
values: {refuse: '\|'}

modes:
  # With failover or contexts, the name goes on: asa/pri/act.
  user:
    prompt: '(?P<name>\w[\w./-]*)>'
  enable:
    prompt: '(?P<name>\w[\w./-]*)#'
    from: user
    enter: enable
    leave: disable
  configure:
    # The question about anonymous reporting comes after the first such prompt. With "(" in the name,
    # that prompt is a new one in each session, and so is believed only after a silence.
    prompt: '(?P<name>\w[\w./-]*\()[^()]+\)#'
    from: enable
    enter: configure terminal
    leave: end
mode: enable

questions:
  '\[Y\]es, \[N\]o, \[A\]sk later:?$': N

reads: '^(sh(ow?)?|dir|more) (?!.*\| *[art])'
setup: terminal pager 0
ready: {command: show version, expect: Adaptive Security Appliance}
# At the question for a user name, Enter is pressed instead, and brings the question back.
logs: '(?<!Username: )(Beginning|End) [Cc]onfiguration [Rr]eplication\b'

errors:
  - '^ERROR\b'
  - '^% ?(Invalid|Incomplete|Ambiguous|Unknown|Unrecognized|Error)'
  - '(?i)^Command (rejected|authorization failed)'
  - '^Removing .* not allowed'
busy: '^Command Ignored, configuration in progress'

# A banner is one command for each line, so it is no block.
blocks:
  '^crypto ca (?:authenticate \S+|import \S+ (?:certificate|pkcs12 .+?))(?: nointeractive)?$': ^quit$

config:
  mode: configure
  notices: '^(INFO: |Keypair generation process|Trustpoint CA certificate accepted|% Certificate successfully)'
  show: show running-config
  show_inside: show running-config
  show_saved: show startup-config
  # `show running-config` prints ***** for a pre-shared key or a community.
  backup: more system:running-config
  ignore: '^(:|Cryptochecksum:)'
  ensure:
    unseen:
      - '(username \S+ password|enable password|passwd) (?!\S+ (pbkdf2|encrypted)).+'
      - '((.* )?(pre-shared-key|md5)|key|snmp-server community|neighbor \S+ password) \S+'
    keys:
      '((?:.* )?(?:pre-shared-key|md5)|key|snmp-server community) \S+': '\1'
      'access-group \S+ (.*)': 'access-group \1'
      '(route-map \S+) (?:permit|deny) (\d+)': '\1 \2'
    removals:
      '(description|nameif|security-level) .*': 'no \1'
      '(username \S+) (?:password .*|nopassword.*)': 'clear configure \1'
    takes:
      '(username \S+) (?:password .*|nopassword.*)': '\1'
      '(neighbor \S+) remote-as \S+': '\1'
      # One line of a banner cannot be removed alone.
      '(banner \S+) .*': '\1'
    appended: '((?:access|prefix)-list \S+) (?:extended|standard|remark|permit|deny) .*'
    removed_first: 'prefix-list \S+ seq .*'
    # The stars would become the secret.
    typed: {'(?!banner |description ).* \*{5}( .*)?': ''}
    # They come and go with an interface's name.
    automatic: 'mtu \S+ 1500|no monitor-interface \S+'
  implied: ' seq \d+'
  rules:
    verbatim: 'hostname \S+|(object|object-group) network \S+|ntp server [\d.]+'
    defaults: 'no (object|object-group) \w+ \S+|interface \w*(Ethernet|Management)[\d/]+'
    single:
      - 'hostname|domain-name|clock timezone|snmp-server (location|contact)|username \S+ password|enable password|passwd'
      - 'ntp server \S+|logging (buffered|buffer-size|console|monitor|trap|asdm|facility)|mtu \S+|ssh timeout'
      - 'prefix-list \S+ seq \d+'
    ordered: 'access-list .*'
    sections:
      'interface \S+':
        verbatim: 'description .+|nameif \S+|security-level \d+|shutdown|ip address [\d.]+ [\d.]+'
        single: 'description|nameif|security-level|ip address|vlan'
      'object network \S+':
        verbatim: 'description .+|host [\d.]+|subnet [\d.]+ [\d.]+'
        single: 'description|host|subnet'
      'object-group .*':
        verbatim: 'description .+|network-object (host [\d.]+|object \S+|[\d.]+ [\d.]+)'
        single: description
      'router bgp .*':
        single: bgp router-id
        sections: {'address-family .*': {single: 'neighbor \S+ (remote-as|description|password)'}}
      '(object|router|route-map|class-map|policy-map) .*|(tunnel-group|group-policy|username) \S+ \S*attributes': {}

save: {command: write memory, expect: '\[OK\]'}
set_password:
  lines: username <username> password <new_password>
put: scp
reboot:
  command: reload noconfirm
  answers: {'Save\? \[Y\]es/\[N\]o': N, 'Proceed with reload\? \[confirm\]': ''}
