version: 1
kind: python
description: Runs a program on the worker, such as an Ansible playbook. It is rejected by its exit code
evidence: {kind: real, detail: "ansible-core 2.19 against OpenSSH 9.2, and shell scripts"}

transports:
  local: {}
