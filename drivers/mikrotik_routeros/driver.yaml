version: 1
description: MikroTik RouterOS
evidence:
  kind: documentation
  detail: >-
    Errors, prompts and the reboot were checked against community.routeros 86fe25a and gnetcli 70eeb09, the first
    login against netmiko 4.8.0 and vrnetlab 9b1495f, and safe mode against copies of MikroTik's manual. Unchecked:
    the prompt for an unfinished line

ntc_platform: mikrotik_routeros

transports:
  ssh: {newline: cr}
  telnet: {newline: cr}

# No colours, no questions to the terminal, and a large screen.
username_suffix: +ct511w4098h
logout: /quit

# RouterOS 6 shows help for '?', and the console drops what is not ASCII.
unsendable: '\?|[^ -~]'
values: {refuse: '[;$"\\\[\]{}()]', escape: '["\\$]'}

login:
  'software license\? \[Y/n\]:$': n
  '^(repeat )?new password>$': <new_password>
  '^Please press "Enter" to continue!$': ''
  # Any key but "r" keeps the default configuration.
  'default configuration type "r"|you remove it, you will be disconnected': ''

modes:
  normal:
    prompt: '\[(?P<name>[^\s@\]]+@.+?)\] +(/[\w ./-]*)?>'
  # Ctrl-X takes safe mode, and then keeps its changes. Ctrl-D undoes them, and ends the session.
  safe:
    prompt: '\[(?P<name>[^\s@\]]+@.+?)\] +(/[\w ./-]*)?<SAFE>( ?>)?'
    from: normal
    enter: "\x18"
    leave: "\x04"
mode: normal
continuation: '[{(\["\\]+\.\.\.'

# Another session's safe mode is left alone.
questions:
  "don't take it \\[u/r/d\\]:$": d
  '^Unroll, release or abort \[u/r\]\?$': a
busy: '^(Hijacking Safe Mode|Safe Mode is taken by)'

reads: '^/(?!.*file=)[a-z0-9 /-]*\b(print|export)\b[^;\[{$]*$'
ready: {command: /system resource print, expect: 'version:'}
pagers: '-- \[Q quit\|D dump\|[^\]]*down[^\]]*\]'
logs: '^echo: \w+(,\w+)+ '

errors:
  - '^(bad command name|no such item|syntax error|expected |failure:|Script Error:|not enough permissions)'
  - '^(invalid value|ambiguous value|input does not match|missing value\(s\) of|value of .* (out of range|must))'
  - '\(line \d+ column \d+\)$'

config:
  mode: normal
  # `add` adds again.
  idempotent: false
  silent: true
  # The line's echo, drawn a second time.
  notices: '^\[[^\s@\]]+@.+\] .*>'
  show: /export terse
  # RouterOS 7 leaves secrets out unless it is asked. RouterOS 6 rejects the word, and so has no backup.
  backup: /export terse show-sensitive
  ignore: '^#'
  transaction:
    mode: safe
    # A step starts and ends in the top menu.
    begin: &top {command: /, mode: safe}
    commit: [*top, {command: "\x18", mode: safe}]
    undo: {command: "\x04", mode: safe}
    ends_with_session: true
    most_lines: 100

saves_itself: true
set_password:
  lines: /user set "<username>" password="<new_password>"
put: sftp
reboot:
  command: /system reboot
  answers: {'Reboot, yes\? \[y/N\]:': y}
