version: 1
kind: netmiko
description: Any platform that netmiko knows, as netmiko:DEVICE_TYPE
evidence:
  kind: real
  detail: "netmiko 4.8: cisco_ios against FRR 8.4, and linux, over OpenSSH 9.2. No vendor's device"

transports:
  ssh: {}
  telnet: {}

# netmiko knows no platform's errors, so these are the usual ones of many.
errors:
  - '(?i)^\s*%(?! ?(warning|info|note|generating|the key modulus|the "terminal length"|.* is deprecated))'
  - '(?i)^\W*(errors?|failure|failed|aborted|minor|major|critical) ?[:>]'
  - '(?i)^\W*(syntax|parsing|server|validation|command parse) error'
  - '(?i)^\W*(invalid|unknown|unrecognized|incomplete|ambiguous|bad|illegal) (input|command|syntax|parameter|argument|value|action)'
  - '(?i)^\W*command (rejected|fail|authorization failed|not found)'
  - '(?i)^\s*(set|delete|commit|save) failed'
  - '(?i)^\s*(missing (mandatory )?argument|no such item|expected end of command|permission denied)'
  - '^\s*Traceback \(most recent call last\)'
  - '(?i)^\s*(\S+ is ambiguous\.|configuration path: .* is not valid|can(no|'')t )'
# FRR is often reached as cisco_ios, and shows the lines that get these in forms of its own.
notices:
  - '^This command is deprecated, because|^Please, use ".*" on an interface instead|^No Path to RP address'
  - '^(All changes (were reverted|have been discarded)|Nothing to discard)'
  - "^% Warning: can't ch(mod|own) configuration file"
busy:
  - '(?i)^\W*(error: )?(vty )?config\w* (database |mode )?(is )?(currently )?locked'
  - '^error: configuration database modified'
blocks:
  '^banner \S+ (\^C|[^\w\s])': <1>

# For each device type, the first pattern that matches. `like` names the driver that can read its configuration.
platforms:
  '^((ovs|f5|cumulus|corelight|opengear)_)?linux$|^edgecore_sonic$': {shell: true, ntc_platform: linux}
  '^cisco_(ios|xe)$': {like: cisco_ios, ntc_platform: cisco_ios}
  '^cisco_nxos$': {like: cisco_nxos}
  '^cisco_asa$': {like: cisco_asa}
  '^arista_eos$': {like: arista_eos}
  '^cisco_xr$': {discard: clear, backup: show running-config}
  '^hp_comware$': {backup: display current-configuration}
  '^huawei(_vrp|_vrpv8)?$': {backup: display current-configuration, ntc_platform: huawei_vrp}
  '^juniper(_junos)?$':
    discard: rollback 0
    like: juniper_junos
    ntc_platform: juniper_junos
    exclusive: configure exclusive
    others: {pending: {command: show | compare | no-more, mode: config}, change: '^[-+!] .*', discard: rollback 0}
  '^paloalto_panos$':
    discard: revert config
    others:
      pending: show config diff
      change: '^[+-](?![+-]{2} )(?!.*\bphash\b).*\w.*'
      discard: revert config
      commit:
        command: commit partial admin <username>
        mode: config
        expect: Configuration committed successfully|no changes to commit
      undo: {command: revert config partial admin <username>, mode: config}
  '^nokia_srl$':
    discard: discard stay
    # Its private candidate is that of the account, and not of the session.
    others: {pending: {command: diff, mode: config}, change: '^[+-] .*', discard: discard stay}
  '^(nokia|alcatel)_sros$':
    # netmiko's exclusive mode takes the global candidate as it is. A star before the prompt marks a change.
    others: {pending: [edit-config read-only, quit-config], change: '^!?\*.*\bro\b.*', discard: discard}
  # Their command lines are a shell, or a language with substitutions.
  'vyos$|^ubiquiti_edgerouter$': {discard: discard, like: vyos, refuse: '[^\w@%+=:,./ -]'}
  '^mikrotik_|^f5_|^checkpoint_': {refuse: '[^\w@%+=:,./ -]'}
