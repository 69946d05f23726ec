version: 1
source: documentation
description: A change is confirmed from a fresh login. Then a commit fails in part, and the copy is put back.
job:
  version: 1
  secrets: {admin: env:ADMIN}
  appliances:
    router: {driver: vyos, host: 192.0.2.1, username: vyos, password: "{{ secrets.admin }}"}
  steps:
    - config: {lines: set service ssh disable-host-validation, confirm: 5m}
    - config: [set system time-zone UTC, set protocols bgp neighbor 198.51.100.2 remote-as 65001]
    - save: true
connections:
  - dialog:
      - prompt: "vyos@edge1:~$ "
      - export HISTFILE=/dev/null
      - set terminal length 0
      - set terminal width 512
      - &version {send: show version, reply: "Version:          VyOS 1.4.3"}
      - &configure {send: configure, prompt: "vyos@edge1# "}
      - save /tmp/bootstrapper-undo.boot
      - set service ssh disable-host-validation
      - top
      - send: commit-confirm 5
        reply: "commit-confirm will automatically reboot in 5 minutes unless changes\nare confirmed."
        ask: "Proceed ? [Y/n] "
      - {send: y, reply: Initialized commit-confirm; 5 minutes to confirm before reboot}
  - dialog:
      - prompt: "vyos@edge1:~$ "
      - export HISTFILE=/dev/null
      - set terminal length 0
      - set terminal width 512
      - *version
      - *configure
      - {send: confirm, reply: Reboot timer stopped}
      - {send: exit discard, prompt: "vyos@edge1:~$ "}
      - *configure
      - save /tmp/bootstrapper-undo.boot
      - set system time-zone UTC
      - set protocols bgp neighbor 198.51.100.2 remote-as 65001
      - top
      - {send: commit, reply: "BGP system-as number must be defined!\n\n[[protocols bgp]] failed\nCommit failed"}
      - top
      - {send: discard, reply: "  Changes have been discarded"}
      - {send: load /tmp/bootstrapper-undo.boot, reply: "Load complete. Use 'commit' to make changes effective."}
      - commit
result: {error: rejected, reason: 'protocols bgp\]\] failed'}
