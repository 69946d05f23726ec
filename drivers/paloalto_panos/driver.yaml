version: 1
description: Palo Alto Networks PAN-OS, on a firewall
evidence:
  kind: documentation
  detail: >-
    Errors were checked against scrapli 343e149, locks against pan-os-python 92ed648, the commit against netmiko
    4.8.0, passwords against vrnetlab 9b1495f, and the reboot against published sessions. The rules of `ensure` have
    run only on a fake, and few have a source. Unchecked: the replies to `revert config` and `show config diff`

ntc_platform: paloalto_panos

transports:
  ssh: {}
  telnet: {}

# It refuses the right password until the boot is over, which can take a quarter of an hour.
boot_login_tries: 60
login_pause: 30s

unsendable: '\?'
# No escape is documented, so these are refused between quotes too.
values: {refuse: '["''|;\[\]]|\\$'}

login:
  'Do you accept and acknowledge .*\(yes/no\) ?:$': 'yes'

modes:
  # The chosen virtual system follows the name, and so does the state in a pair: admin@fw-vsys2(active)>.
  operational:
    prompt: '(?P<name>[\w.@\\-]+@[\w.-]+?)([ -]vsys\d+)?(\([\w -]+\))?([ -]vsys\d+)?>'
  configure:
    prompt: '(?P<name>[\w.@\\-]+@[\w.-]+?)([ -]vsys\d+)?(\([\w -]+\))?([ -]vsys\d+)?#'
    from: operational
    enter: configure
    leave: exit
mode: operational

reads: '^show '
setup:
  - set cli scripting-mode on
  - set cli terminal width 500
  - set cli pager off
  - set cli config-output-format set
ready: {command: show chassis-ready, expect: '^yes'}
pagers: '^lines \d+-\d+.*'

errors:
  - '^(Unknown command:|Invalid syntax\.|Server error|Validation Error:|[Cc]ommit failed)'
busy:
  - '(?i)\b(another (commit\S*|sync)|a commit|an install) is in progress'
  - '(?i)(is currently|configuration is) locked by|holding .*commit locks?'

blocks:
  # A quoted value that goes on over several lines.
  '^set (?:[^"]*"[^"]*")*[^"]*"(?=[^"]*$)': '"'

config:
  mode: configure
  notices: '^(\[edit.*\]$|All changes were reverted)'
  show: {command: show, mode: configure}
  style: set
  negation: delete
  ensure:
    unseen: 'set .* (secret|bind-password|pre-shared-key key|authpwd|privpwd) (?!-AQ==).+'
    # Only an entry or a setting is deleted, and never a whole table, in which others may be at work.
    never_deleted:
      - 'set \S+|set (shared|mgt-config|deviceconfig|network|vsys \S+) \S+|set vsys \S+'
      - 'set (vsys \S+ )?rulebase( \S+( rules)?)?|set network interface (\S+|ethernet \S+)'
  rules:
    # A secret is shown encrypted.
    verbatim: 'set (?!.*(password|secret|key)).*'
    single:
      - 'set .*? (description|comment|ip-netmask|ip-range|fqdn|phash|secret|bind-password|pre-shared-key key|authpwd|privpwd)'
      - 'set deviceconfig system (hostname|domain|timezone|login-banner|ip-address|netmask|default-gateway)'
      - 'set deviceconfig system (dns-setting servers \S+|ntp-servers \S+ ntp-server-address)'
      - 'set (vsys \S+ )?rulebase \S+ rules .*? (action|disabled|log-start|log-end|log-setting)'
      - 'set .*? (protocol (tcp|udp) port|peer-as|router-id|local-as)'
  transaction:
    required: true
    commit:
      - &top {command: top, mode: configure}
      - &commit
        command: commit
        mode: configure
        expect: (?i)configuration committed successfully|no changes to commit
    undo:
      - *top
      - &revert {command: revert config, mode: configure, notices: '^\[edit\]$|(?i:(?<!not )(?<!not be )reverted|no changes)'}
    others:
      pending: show config diff
      # The change of password that a first login forces stays in the candidate.
      change: '^[+-](?![+-]{2} )(?!.*\bphash\b).*\w.*'
      discard: revert config
      commit: [*top, {<<: *commit, command: commit partial admin <username>}]
      undo: [*top, {<<: *revert, command: revert config partial admin <username>}]
    reserved: '^commit\b'

saves_itself: true
set_password:
  lines: set mgt-config users <username> password
  answers: {'^Enter password *:$': <new_password>}
reboot:
  command: request restart system
  answers: {'Do you want to continue\? \(y or n\)': y}
