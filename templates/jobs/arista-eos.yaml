# A factory-fresh EOS switch leaves zero-touch provisioning, and gets a password, an address and VLANs, at its console.
#
#   export ADMIN_PASSWORD=...
#   bootstrapper run arista-eos.yaml -i console=consoles.example.net -i console_port=7001 -i address=192.0.2.1/24
version: 1
name: arista-eos
timeout: 20m

inputs:
  console: string
  console_port: number
  address: {type: string, identity: true, description: With its prefix length}
  hostname: {type: string, default: leaf1}
  vlans: {type: list, items: number, default: [10]}

secrets:
  admin: env:ADMIN_PASSWORD

appliances:
  switch:
    driver: arista_eos
    transport: console
    host: "{{ inputs.console }}"
    port: "{{ inputs.console_port }}"
    username: admin
    # No `factory_password`: none is asked for, and a new one could not be saved before the first step.
    password: "{{ secrets.admin }}"

steps:
  - name: leave zero-touch
    actions: [CREATE]
    unless: {run: show zerotouch, expect: 'Mode: Disabled'}
    run: zerotouch disable
    reconnect: true
  - name: password
    actions: [CREATE]
    set_password: "{{ secrets.admin }}"
  - name: base
    ensure: |
      hostname {{ inputs.hostname }}
      interface Management1
         ip address {{ inputs.address }}
      {% for id in inputs.vlans %}
      vlan {{ id }}
      {% endfor %}
  - save: true
