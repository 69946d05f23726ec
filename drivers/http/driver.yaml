version: 1
kind: http
description: Any HTTP API. The appliance's options say how it logs in, and when it is ready.
evidence:
  kind: simulator
  detail: sushy-tools, OpenStack's Redfish emulator, over TLS
transports:
  https:
  http:
