# A factory-fresh Nexus leaves auto-provisioning, and gets a password, an address and VLANs, at its console.
#
#   export ADMIN_PASSWORD=...
#   bootstrapper run cisco-nxos.yaml -i console=consoles.example.net -i console_port=7001 -i address=192.0.2.1/24
version: 1
name: cisco-nxos
timeout: 30m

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
    driver: cisco_nxos
    transport: console
    host: "{{ inputs.console }}"
    port: "{{ inputs.console_port }}"
    username: admin
    password: "{{ secrets.admin }}"

steps:
  - name: base
    ensure: |
      hostname {{ inputs.hostname }}
      interface mgmt0
        ip address {{ inputs.address }}
      {% for id in inputs.vlans %}
      vlan {{ id }}
      {% endfor %}
  - save: true
