version: 1
description: FRRouting, through vtysh as a login shell, or through one daemon's telnet VTY
evidence: {kind: real, detail: "FRR 8.4, over OpenSSH 9.2 and telnet"}

transports:
  ssh: {}
  # zebra's port; bgpd's is 2605. A VTY drops every byte outside ASCII without a word.
  telnet: {port: 2601, unsendable: '[^ -~]'}

# A question mark brings up help as soon as it is typed, and is left out of the line.
unsendable: '\?'

modes:
  view:
    prompt: '(?P<name>\w[\w.@:/-]*)>'
  enable:
    prompt: '(?P<name>\w[\w.@:/-]*)#'
    from: view
    enter: enable
    leave: disable
  configure:
    prompt: '(?P<name>\w[\w.@:/-]*)\(config[^()]*\)#'
    from: enable
    enter: configure terminal
    leave: end
mode: enable

reads: '^sh(ow?)? '
setup: terminal length 0
ready: {command: show version, expect: FRRouting}

errors:
  - '^%(?! ?(Warning|The "terminal length"|Changes will be|New range will|configuration will be saved|.* is deprecated))'
  - '^Warning: closing connection to'
  - '^\w+ is not running'
busy: '(?i)^%? ?(VTY )?configuration is locked'
logs: '\d{4}[/-]\d\d[/-]\d\d \d\d:\d\d:\d\d(\.\d+)? (\[\w+\] |\w+: )'

config:
  mode: configure
  # Many of FRR's errors have no marker, such as "BGP is already running; AS is 65000".
  silent: true
  notices:
    - '^%'  # those that `errors` lets through
    - '(?i)^(warning|note)\b'
    - 'to take effect'
    - '^Please be aware that'
  show: show running-config
  implied: ' seq \d+'

# Over SSH the account is the host's, which vtysh cannot change.
set_password:
  lines: password <new_password>
  transports: telnet

save:
  command: write memory
  expect: '(?i)configuration saved to|^\[OK\]'
