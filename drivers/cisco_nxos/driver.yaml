version: 1
description: Cisco NX-OS
evidence:
  kind: recordings
  detail: Recordings of NX-OS 10.4 cover read-only commands only. The rest is from documentation

transports:
  ssh: {}
  telnet: {}

unsendable: '\?'
# A second command, a pipe, a redirection, and a variable.
values: {refuse: '[;|>`"]|\$\('}

login:
  '(Auto Provisioning|Skip POAP).*\(yes/(skip/)?no\) ?\[no?\]:$': 'yes'
  'enforce secure password standard \(yes/no\)( \[y\])?:$': 'yes'
  '^(Enter|Confirm) the password for "admin":$': <new_password>
  'basic configuration dialog \(yes/no\):$': 'no'

modes:
  exec:
    prompt: '(?P<name>\w[\w.-]*)(\(maint-mode\))?#'
  configure:
    prompt: '(?P<name>\w[\w.-]*)(\(maint-mode\))?\(config[^()]*\)#'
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
  - '(?i)^(error\b|syntax error|invalid (value|range|interface)|command rejected)'
  - '(?i)^(wrong password|password is weak|rollback failed)'
  - '(?i)^(duplicate sequence number|cannot apply )'
busy: '^Configuration update aborted'

blocks:
  '^banner (?:motd|exec) +(\S)': <1>
  '^crypto ca authenticate \S+$': ^END OF INPUT$

config:
  mode: configure
  show: show running-config
  ignore: '^!'
  transaction:
    begin:
      # One that a killed worker has left.
      - {command: no checkpoint <name>, optional: true}
      - checkpoint <name>
    commit: no checkpoint <name>
    undo:
      - {command: rollback running-config checkpoint <name>, expect: (?i)completed successfully|patch is empty}
      - {command: no checkpoint <name>, optional: true}
    unavailable: (?i)fcoe

save: {command: copy running-config startup-config, expect: Copy complete}
set_password:
  lines: username <username> password 0 <new_password>
put: scp
reboot:
  command: reload
  answers: {'reboot the system\. \(y/n\)\?': y}
