version: 1
description: VyOS
evidence:
  kind: recordings
  detail: >-
    VyOS 1.4, read-only commands. Prompts, errors, the commit, the save and the reboot were checked against the
    source of vyos-1x 3710c58 and vyatta-cfg 0a5b58a. The rules of `ensure` have run only as cases. Unchecked:
    releases after October 2024

ntc_platform: vyatta_vyos

transports:
  ssh: {}

# The command line is bash, with '?' bound to help.
literal_next: {key: "\x16", before: '\?'}
values: {shell: true}

modes:
  # A VRF or a namespace follows the host: vyos@r1(vrf:mgmt)(ns:blue):~$, or vyos@r1:mgmt:~$ without colours.
  # An account that may not configure gets '>'.
  operational:
    prompt: '(?P<name>\w[\w.@-]*@[\w.-]+)((\((vrf|ns):[^()]+\))*:\S*\$|>)'
  configure:
    prompt: '(?P<name>\w[\w.@-]*@[\w.-]+)(:[\w-]+)?(\((vrf|ns):[^()]+\))*#'
    from: operational
    enter: configure
    leave: exit discard
mode: operational
continuation: '>'

reads: '^show [^;&|<>`$(]*(\| *(no-more|match|no-match|count|grep)\b[^;&|<>`$(]*)*$'
# A history would have secrets in it.
setup: [export HISTFILE=/dev/null, set terminal length 0, set terminal width 512]
ready: {command: show version, expect: VyOS}

errors:
  - '^\s*(Set|Delete|Commit|Edit|Copy|Rename|Comment|Move|Discard|Value validation) failed'
  - '^\s*(Invalid|Incomplete|Ambiguous) command'
  - '^\s*Configuration path: .* is (not valid|ambiguous)'
  - '^\s*(Error:|ERROR:|Cannot (load|merge|use the)|-?vbash: |Traceback \(most recent)'
  - '^\s*Failed to (generate committed|(open|parse|delete) specified|create the specified) config'
  - '^\[\[.*\]\] failed'
busy: '^\s*(Configuration system temporarily locked|Another confirm is pending)'

config:
  mode: configure
  notices: '^\s*(\[edit.*\]$|Nothing to delete|Configuration path: .* already exists|Already at the top)'
  show: show configuration commands | no-more
  show_inside: show | commands | no-more
  style: set
  negation: delete
  ensure:
    unseen: 'set system login user \S+ authentication plaintext-password .+'
    keys: {'(set system login user \S+ authentication) (?:plaintext|encrypted)-password .+': '\1'}
    # A port cannot be deleted, and SSH stays on when its last option goes.
    never_deleted: 'set \S+|set interfaces (\S+|(ethernet|loopback) \S+)|set service ssh|set system login( user)?'
  rules:
    verbatim: 'set (?!.*plaintext-password).*'
    single:
      - 'set .*? (description|mtu|remote-as|update-source|router-id|system-as|action|default-action|level)'
      - 'set system (host-name|domain-name|time-zone|login (banner \S+|user \S+ full-name))'
      - 'set protocols bgp .*? (password|route-map (import|export))|set policy prefix-list6? \S+ rule \d+ (prefix|ge|le)'
  transaction:
    required: true
    # A commit that fails keeps the parts that it had applied, so the undo needs a copy.
    begin:
      command: save /tmp/bootstrapper-undo.boot
      mode: configure
      # Its script reports a failure in Python's words, or the system's.
      notices: &saving '^(\[edit.*\]$|Saving configuration to |Done$|Warning: you have uncommitted changes)'
    commit:
      - &top {command: top, mode: configure}
      - &commit {command: commit, mode: configure}
    undo:
      - *top
      - {command: discard, mode: configure, expect: (?i)changes have been discarded}
      - {command: load /tmp/bootstrapper-undo.boot, mode: configure, expect: Load complete|No configuration changes}
      - *commit
    timer:
      # When it runs out, the router reboots.
      by_default: false
      commit:
        - *top
        - {command: commit-confirm <minutes>, mode: configure, answers: {'^Proceed ?\?': y}}
      confirm: {command: confirm, mode: configure}
    # Each session has a candidate of its own, but the copy lacks what others have committed since.
    others:
      history: {command: run show system commit | no-more, mode: configure}
      change: '\d{4}-\d\d-\d\d \S+ by (?!<username> )\S+'
    ends_with_session: true
    reserved: '^(commit|save|exit)\b'

save: {command: save, mode: configure, notices: *saving}
set_password:
  lines: set system login user <username> authentication plaintext-password <new_password>
put: sftp
reboot:
  # It warns of unsaved changes, and asks nothing.
  command: reboot now
  boot_id: {command: cat /proc/sys/kernel/random/boot_id, expect: '^[0-9a-f-]{36}$'}
