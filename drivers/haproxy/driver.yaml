version: 1
kind: python
description: The members of HAProxy's backends, by its runtime API
evidence: {kind: real, detail: HAProxy 2.6 and 3.0}

transports:
  tcp: {port: 9999}
unix_socket: true
