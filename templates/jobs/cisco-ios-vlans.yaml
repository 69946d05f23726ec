# An IOS switch has the VLANs of a list. An update removes those that have left the list, and a DELETE all.
# VTP must be transparent or off: a VTP server does not show its VLANs in its configuration.
#
#   export SWITCH_PASSWORD=... ENABLE_SECRET=...
#   bootstrapper run cisco-ios-vlans.yaml -i address=192.0.2.1 -i 'vlans=[{id: 10, name: staff}, {id: 20, name: guests}]'
#   bootstrapper run cisco-ios-vlans.yaml -i address=192.0.2.1 -i 'vlans=[{id: 10, name: staff}]' --action UPDATE
version: 1
name: cisco-ios-vlans

inputs:
  address: {type: string, identity: true}
  transport: {type: string, default: ssh}
  port: {type: number, default: 22}
  vlans:
    type: list
    items: {id: number, name: string}

secrets:
  admin: env:SWITCH_PASSWORD
  enable: env:ENABLE_SECRET

appliances:
  switch:
    driver: cisco_ios
    transport: "{{ inputs.transport }}"
    host: "{{ inputs.address }}"
    port: "{{ inputs.port }}"
    username: admin
    password: "{{ secrets.admin }}"
    enable_password: "{{ secrets.enable }}"

steps:
  - name: VLANs
    ensure: |
      {% for vlan in inputs.vlans %}
      vlan {{ vlan.id }}
       name {{ vlan.name }}
      {% endfor %}
  - save: true
