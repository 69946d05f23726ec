version: 1
kind: python
description: A Heat SoftwareConfig of the group script, ansible or salt, on a host that has SSH and no agent
evidence: {kind: real, detail: "Debian 12 over OpenSSH 9.2, with ansible-core 2.19 and Salt 3008; BusyBox 1.35, over Dropbear 2022.83"}

transports:
  ssh: {}
