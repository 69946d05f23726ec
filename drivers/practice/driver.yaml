version: 1
description: The simulated appliance that `bootstrapper demo` starts
evidence: {kind: simulator, detail: "Our own simulation; there is no real device"}

transports:
  ssh: {}

modes:
  main:
    prompt: '(?P<name>[\w.-]+)#'
  configure:
    prompt: '(?P<name>[\w.-]+)\(config[^()]*\)#'
    from: main
    enter: configure
    leave: end
mode: main

ready: {command: show version, expect: Practice appliance}
errors: '^% '
reads: '^show '
config:
  mode: configure
  show: show running-config
  show_saved: show startup-config
  rules:
    verbatim: '(?!snmp-server user ).*'
    single: 'hostname|vlan \d+ name'
save: {command: save, expect: ^Saved}
