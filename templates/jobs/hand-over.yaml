version: 1
name: hand-over
description: >
  Hand a member over to a configuration server that has an HTTP API, and take it back on DELETE.
  The paths and the JSON stand for your server's own.
timeout: 15m

inputs:
  name: {type: string, identity: true}
  address: {type: string, identity: true}
  role: {type: string, default: web}
  server: {type: string, identity: true}
  server_port: {type: number, default: 443}
  server_ca: {type: text, default: "", description: The private CA of the server's certificate.}

secrets:
  token: env:CONFIGURATION_TOKEN

appliances:
  server:
    driver: http
    host: "{{ inputs.server }}"
    port: "{{ inputs.server_port }}"
    ca_cert: "{{ inputs.server_ca }}"
    token: "{{ secrets.token }}"

steps:
  - name: register
    ensure:
      path: /api/nodes/{{ inputs.name }}
      json: {address: "{{ inputs.address }}", role: "{{ inputs.role }}"}

  - name: wait until it is configured
    request: /api/nodes/{{ inputs.name }}
    until: "{{ reply.json.state != 'pending' }}"
    expect: "{{ reply.json.state == 'configured' }}"
