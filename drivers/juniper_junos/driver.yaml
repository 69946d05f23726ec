version: 1
description: Juniper Junos OS
evidence:
  kind: documentation
  detail: >-
    Errors, locks and prompts were checked against junipernetworks.junos 7fd982c, scrapli 343e149 and gnetcli
    70eeb09, the commit against netmiko 4.8.0, and the reboot against published sessions. The rules of `ensure`
    have run only on a fake, and few have a source. Unchecked: the questions for a new password

ntc_platform: juniper_junos

transports:
  ssh: {}
  telnet: {}

# Outside double quotes, a question mark brings up help. Only Ctrl-D ends text from the terminal.
unsendable: '\?(?=(?:[^"\\]|\\.|"(?:[^"\\]|\\.)*")*$)|^(load \w+( relative)?|(run )?request system license add) terminal(?!\S)'
values: {refuse: '[;|"''\\#\[\]{}]', escape: '["\\]'}

modes:
  # Only root lands here.
  shell:
    prompt: '(\[vrf:\w+\] )?(?P<name>root)(@[\w.-]*(:\S* [#%]|:[~/]\S*#|(:\S*)?%)|%)'
  # In a logical system, its name follows the host's: ops@edge1:blue>.
  operational:
    prompt: '(?P<name>\w[\w.\\-]*(@[\w.-]+)*)(:[\w.-]+)?>'
    from: shell
    enter: cli
    leave: exit
  configure:
    prompt: '(?P<name>\w[\w.\\-]*(@[\w.-]+)*)(:[\w.-]+)?#'
    from: operational
    enter: configure exclusive
    leave: exit configuration-mode
mode: operational

questions:
  '^(Discard|Exit with) uncommitted changes\? \[yes,no\]': 'yes'

reads: '^show (?!.*\| *(sa|a|t|req))'
setup: [set cli complete-on-space off, set cli screen-length 0, set cli screen-width 1024]
ready: {command: show version, expect: (?i)junos}
# The first line of a two-line prompt.
logs: '^\{((master|backup|primary|secondary|linecard)[\w:-]*|[a-z-]+:node\d)\}(\[edit.*\])?$'

errors:
  # The caret stands above every complaint about a word, whatever that says.
  - '^\s*\^$'
  - '^\s*(error:|syntax error|unknown command|missing (mandatory )?argument|No valid completions)'
  - '(?i)^invalid (value|numeric value|ip address|interface)'
  - "' is ambiguous"
  # `load` names the file, line and column, and keeps the other lines.
  - '^\S+:\d+:\(\d+\) (syntax )?error'
busy: '^error: configuration database (locked|modified)'

config:
  mode: configure
  notices: '^(\[edit.*\]|load complete|warning: (statement not found|already at top.*))$'
  show: show configuration | display set | no-more
  show_inside: top show | display set | no-more
  style: set
  negation: delete
  ensure:
    unseen: 'set .* (plain-text-password-value|authentication-key|secret|ascii-text|simple-password|value) (?!\$9\$).+'
    keys: {'(set system .*authentication) (?:plain-text-password-value|encrypted-password) .*': '\1'}
    removals:
      'deactivate (.*)': 'activate \1'
      'protect (.*)': 'unprotect \1'
    # A keyword without its name is incomplete, and a service stays on when its last option goes.
    never_deleted:
      - 'set \S+|set system (services( ssh| netconf)?|login)'
      - 'set .* (unit|family|address|user|group|neighbor|term|route|server|host|interface|area|filter)'
      - 'set policy-options (policy-statement|prefix-list|community|as-path)'
  rules:
    # A secret is shown encrypted, and a name, such as that of an interface with its unit, spelt out.
    verbatim: 'set (?!.*(password|secret|-key|ascii-text|/\d+\.\d)).*'
    single:
      - 'set .*? (description|authentication-key|secret|ascii-text|simple-password)'
      - 'set system (host-name|domain-name|time-zone|login (message|announcement|user \S+ (class|uid|full-name)))'
      - 'set snmp (location|contact)|set routing-options (router-id|autonomous-system)|set vlans \S+ vlan-id'
      - 'set interfaces \S+( unit \d+)? (mtu|vlan-id|family ethernet-switching interface-mode)'
      - 'set protocols bgp group \S+( neighbor \S+)? (type|peer-as|local-address)|set system services ssh root-login'
    forms: {'set interfaces (\S+)\.(\d+) (.*)': 'set interfaces \1 unit \2 \3'}
  transaction:
    required: true
    # It takes the lock before any line, so that being refused leaves nothing to undo.
    begin: &top {command: top, mode: configure}
    # `and-quit` gives up the lock, even if the commit cuts the connection.
    commit: &commit {command: commit and-quit, mode: configure, expect: commit complete}
    undo:
      - *top
      - {command: rollback 0, mode: configure, expect: '^load complete$'}
      - {command: exit configuration-mode, mode: configure}
    timer:
      commit: {<<: *commit, command: commit confirmed <minutes> and-quit}
      confirm: *commit
      starts_after_commit: true
    others:
      # Not in the exclusive mode, the end of which would discard them.
      pending: [configure, {command: show | compare | no-more, mode: configure}]
      change: '^[-+!] .*'
      discard: rollback 0
    ends_with_session: true
    reserved: '^commit\b'

saves_itself: true
set_password:
  lines: set system login user <username> authentication plain-text-password
  users: {root: set system root-authentication plain-text-password}
put: scp
reboot:
  command: request system reboot
  answers: {'Reboot the system \? \[yes,no\]': 'yes'}
