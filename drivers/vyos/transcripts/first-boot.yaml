version: 1
source: documentation
description: The factory password is replaced, proved and saved before the first step.
job: ../../../templates/jobs/vyos.yaml
inputs: {address: 192.0.2.1, description: "Office; $(floor 2)"}
connections:
  - {fails: refused, password: <secret:admin>}
  - password: vyos
    dialog:
      - {reply: Welcome to VyOS!, prompt: "vyos@vyos:~$ "}
      - export HISTFILE=/dev/null
      - set terminal length 0
      - set terminal width 512
      - &version {send: show version, reply: "Version:          VyOS 1.4.3"}
      - &configure {send: configure, reply: "[edit]", prompt: "vyos@vyos# "}
      - &copy {send: save /tmp/bootstrapper-undo.boot, reply: "[edit]"}
      - {send: set system login user vyos authentication plaintext-password <secret:admin>, reply: "[edit]"}
      - &top {send: top, reply: "Already at the top level\n[edit]"}
      - &commit {send: commit, reply: "[edit]"}
      - &exit {send: exit discard, reply: "Warning: configuration changes have not been saved.\nexit", prompt: "vyos@vyos:~$ "}
      - *configure
      - &save {send: save, reply: "[edit]"}
      - &done {send: exit discard, reply: exit, prompt: "vyos@vyos:~$ "}
      - send: show configuration commands | no-more
        reply: |
          set interfaces ethernet eth1 hw-id '52:54:00:00:00:01'
          set system host-name 'vyos'
      - *configure
      - *copy
      - {send: set system host-name edge1, reply: "[edit]"}
      - {send: set interfaces ethernet eth1 description 'Office; $(floor 2)', reply: "[edit]"}
      - {send: set interfaces ethernet eth1 address 198.51.100.1/24, reply: "[edit]"}
      - *top
      - *commit
      - *exit
      - send: show configuration commands | no-more
        reply: |
          set interfaces ethernet eth1 address '198.51.100.1/24'
          set interfaces ethernet eth1 description 'Office; $(floor 2)'
          set interfaces ethernet eth1 hw-id '52:54:00:00:00:01'
          set system host-name 'edge1'
      - {<<: *configure, prompt: "vyos@edge1# "}
      - *save
      - *done
  - {password: <secret:admin>, dialog: [prompt: "vyos@vyos:~$ "]}
  - password: <secret:admin>
    dialog:
      - prompt: "vyos@edge1:~$ "
      - export HISTFILE=/dev/null
      - set terminal length 0
      - set terminal width 512
      - *version
result: {status: SUCCESS, steps: [done, done]}
