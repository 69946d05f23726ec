version: 1
description: Make a backend's members exactly these. Run it after HAProxy restarts or reloads.
timeout: 5m

inputs:
  balancer: {type: string, description: The address of HAProxy's runtime API.}
  balancer_port: {type: number, default: 9999}
  backend: {type: string, default: web}
  members: {type: list, items: {name: string, address: string, port: number}}

appliances:
  balancer:
    driver: haproxy
    host: "{{ inputs.balancer }}"
    port: "{{ inputs.balancer_port }}"

steps:
  - name: pool
    set_members:
      backend: "{{ inputs.backend }}"
      members: "{{ inputs.members }}"
      settings: {check: true, inter: 1s}
    capture:
      down: "{{ reply.json | rejectattr('up') | map(attribute='name') | list }}"

outputs:
  down: "{{ captured.down }}"
