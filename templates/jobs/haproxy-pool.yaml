version: 1
description: Make a backend's members exactly these.
timeout: 5m

inputs:
  balancer: {type: string, description: The address or the socket's path of HAProxy's runtime API.}
  balancer_port: {type: number, default: 9999}
  balancer_config: {type: string, default: "", description: HAProxy's file. With it the pool outlasts a reload.}
  backend: {type: string, default: web}
  members: {type: list, items: {name: string, address: string, port: number}}
  allow_empty: {type: boolean, default: false, description: The list may leave nobody who serves.}

appliances:
  balancer:
    driver: haproxy
    host: "{{ inputs.balancer }}"
    port: "{{ inputs.balancer_port }}"
    options: {config: "{{ inputs.balancer_config }}"}

steps:
  - name: pool
    set_members:
      backend: "{{ inputs.backend }}"
      members: "{{ inputs.members }}"
      settings: {check: true, inter: 1s}
      allow_empty: "{{ inputs.allow_empty }}"
    capture:
      down: "{{ reply.json | rejectattr('up') | map(attribute='name') | list }}"

outputs:
  down: "{{ captured.down }}"
