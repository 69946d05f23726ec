version: 1
kind: netconf
description: Any NETCONF server, with whatever it has of candidate, lock and confirmed commit
evidence: {kind: real, detail: "netconfd 2.13 (yuma123), over OpenSSH 9.2"}

transports:
  ssh: {}
