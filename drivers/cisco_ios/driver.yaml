version: 1
description: Cisco IOS and IOS XE
evidence:
  kind: simulator
  detail: >-
    fake-switches 1.5 over SSH and telnet: login, enable, VLANs, a rejected line and save. Recordings of
    IOS XE 17.9 cover read-only commands only. The rest is from documentation

transports:
  ssh: {}
  telnet: {}

# A question mark brings up help as soon as it is typed.
unsendable: '\?'
# `| redirect` writes a file.
values: {refuse: '\|'}

login:
  'initial configuration dialog\? \[yes/no\]:$': 'no'
  'terminate autoinstall\? \[yes\]:$': 'yes'
  '^(Enter|Confirm) enable secret:$': <enable_password>
  '^Enter your selection \[2\]:$': '2'

modes:
  user:
    prompt: '(?P<name>\w[\w.@:/-]*)>'
  enable:
    prompt: '(?P<name>\w[\w.@:/-]*)#'
    from: user
    enter: enable
    leave: disable
  configure:
    # Not every section's name starts with "config": there are (dhcp-config) and (ca-trustpoint).
    prompt: '(?P<name>\w[\w.@:/-]*)\((?!tcl\))[^()]+\)#'
    from: enable
    enter: configure terminal
    leave: exit
mode: enable

reads: '^(sh(ow?)?|dir|more) (?!.*\| *[art])'
setup: [terminal length 0, terminal width 0]
ready: {command: show version, expect: (?i)cisco}

errors:
  # Whatever starts with '%' is an error, but for log messages and these notices.
  - >-
    (?x) ^\s*%(?! [A-Z0-9_-]+-[0-7]-\w+ | \s*(
      (?i:warning|note|portfast|please\ note)
      | Generating\  | The\ key\ modulus | The\ subject\ name | Include\ the | Key\ pair\ was
      | You\ already\ have | They\ will\ be\ replaced | Certificate\ successfully | Router\ Certificate\ successfully
      | Applying\ VLAN | .*VLAN\ does\ not\ exist\.\ Creating | Default\ route\ without | Interface\ .*\ removed\ due\ to
    ))
  - '(?i)^Command (rejected|authorization failed)'
  - '^(ERROR:|Bad mask|Rollback aborted)'
busy:
  - '(?i)^%? ?Configuration mode (is )?locked'
  - '^%Rollback Confirmed Change is already'

blocks:
  # The delimiter is one character, also where it is typed as "^C".
  '^banner [a-z-]+ +(\S)': <1>
  '^aaa authentication (?:banner|fail-message) +(\S)': <1>
  '^crypto pki (?:authenticate \S+|import \S+ certificate)$': ^quit$
  '^macro name \S+$': '@'

config:
  mode: configure
  show: show running-config
  ignore: '^(Building configuration|Current configuration ?:|! (Last|NVRAM|No) config|ntp clock-period)'
  transaction:
    begin:
      - &archive {command: show archive, expect: next archive file}
      - configure terminal revert timer idle <minutes>
    commit: configure confirm
    undo: configure revert now
    timer:
      begin: [*archive, configure terminal revert timer <minutes>]
      commit: []
      confirm: configure confirm
    unavailable: '`show archive`|config archive on|Invalid input'

save:
  command: write memory
  expect: '\bOK\b'
  answers: {'Overwrite the previous NVRAM configuration\? ?\[confirm\]': ''}
set_password:
  lines: username <username> secret 0 <new_password>
put: scp
reboot:
  command: reload
  answers: {'Save\? \[yes/no\]:': 'no', 'Proceed with reload\? \[confirm\]': ''}
