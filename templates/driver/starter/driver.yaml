# A start for a command line that looks like IOS. The driver has the name of its folder.
# Patterns are Python's regular expressions.
version: 1
description: Say here which appliance this is
# Once it has run on the appliance: {kind: real, detail: "the model and its release"}
evidence: documentation

transports:
  ssh: {}

# A prompt matches its whole line, with the hostname in the group `name`.
modes:
  main:
    prompt: '(?P<name>[\w.-]+)#'
  configure:
    prompt: '(?P<name>[\w.-]+)\(config[^()]*\)#'
    from: main
    enter: configure terminal
    leave: end
mode: main

# Sent at each login. It may fail.
setup: terminal length 0
# Passes once the appliance has booted.
ready: {command: show version, expect: Version}
# A line of a reply that matches rejects the command.
errors: '^% '

# After a message that is no known error, `show` tells whether the appliance has taken the line.
config: {mode: configure, show: show running-config}
save: {command: write memory, expect: OK}
