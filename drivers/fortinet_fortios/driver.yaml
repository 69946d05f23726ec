version: 1
description: Fortinet FortiOS, on a FortiGate
evidence:
  kind: recordings
  detail: >-
    FortiOS 7.4, read-only commands. Errors and the reboot were checked against gnetcli 70eeb09, prompts and VDOMs
    against Oxidized 687ed42 and netmiko 4.8.0, and transactions against Fortinet's guide for 7.6.5. The rules
    of `ensure` have run only on a fake. Unchecked: transactions with VDOMs, and a failed licence download

ntc_platform: fortinet

transports:
  ssh: {}
  telnet: {}

literal_next: {key: "\x16", before: '\?'}
values: {refuse: '["''\\|#;]', escape: '["''\\]'}

login:
  "\\(Press 'a' to accept\\):$": a

modes:
  # An administrator with fewer rights gets '$', and a long name is cut with '~'. The name may be followed by
  # the role in a cluster, a chassis's slot, and the mark of an interim build: fw(Primary) (global) (Interim)#.
  top:
    prompt: '(?P<name>\w[^\s()#$]*)(\([\w -]+\)|(?= ))( \[\w+\])?( \(Interim\))? ?[#$]'
  section:
    prompt: '(?P<name>\w[^\s()#$]*)(\([\w -]+\))?( \[\w+\])? \(.+?\) ?[#$]'
    from: top
    nested: true
    leave: abort
    # A table, `config global` and a VDOM have no `abort`, and nothing of their own to abandon.
    close: end
mode: top
# Within a quoted value of several lines, such as a certificate.
continuation: '>'

questions:
  '(?i)enter current administrator password:$': <password>

# Paging is a saved setting, so it is left alone and the pager is answered.
reads: '^(get|show)\b'
ready: {command: get system status, expect: '^Version ?: Forti'}

errors:
  - '^(\d+: )?(Command fail\.|Unknown action)'
  - '(?i)^((command|value) parse error|ambiguous command) before'
  - '^(entry not found in datasource|node_check_object fail|object set operator error|incomplete command)'
  # No "Command fail" follows it.
  - '^Invalid private key'
  - "^Attribute '.*' MUST be set"
  - '^config transaction id=\d+ has expired'
  - '(?i)^(VM license install failed|Failed to download VM license)'
busy: '^Can ?not config the object since'

config:
  mode: top
  notices: '^(new entry ''.*'' added|current vf=\S+)$'
  show: show | grep .
  # Secrets and private keys are encrypted anew each time they are shown.
  ignore: ['^#', ' ENC ', '^(?!end$|next$)[A-Za-z0-9+/=]+$']
  # Within an entry, it prints that entry with the way to it.
  show_inside: show
  style: edit
  negation: unset
  # It takes the next free number.
  adds_again: '^edit +"?0"?$'
  ensure:
    unseen:
      - 'set (\S*(password|passwd|secret)|passphrase|key|auth-pwd|priv-pwd) (?!(enable|disable)$).+'
      # A prefix length is shown as a mask.
      - 'set (ip|subnet|dst|src|prefix|trusthost\d+|ipv4-trusthost) [\d.]+/\d+'
    # Its "parse error before" is a mistake in the line itself.
    in_the_way: '(?i)already|duplicate|overlap|conflict'
  # A setting at its default is not shown, so only one that is shown with another value surely differs.
  rules:
    inherited: true
    sections: {'(config|edit) .*': {}}
    verbatim: 'edit .*|set (name|comments?|description|alias|hostname) .+'
    defaults: 'config .*'
    single: 'set \S+'
  transaction:
    begin: execute config-transaction start
    commit: execute config-transaction commit
    undo: execute config-transaction abort
    ends_with_session: true
    unavailable: parse error|Unknown action
    reserved: '^exe\w* config-transaction'

saves_itself: true
set_password:
  # Only a FortiGate with VDOMs has it.
  within: &global {enter: config global, leave: end}
  lines:
    - config system admin
    - edit "<username>"
    - set password "<new_password>"
    - end
put: scp
reboot:
  within: *global
  command: execute reboot
  answers: {'Do you want to continue\? \(y/n\)': y}
