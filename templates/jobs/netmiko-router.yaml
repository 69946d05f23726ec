# A router that has no driver of its own is reached through netmiko. Put its device type after the colon.
#
#   export ROUTER_PASSWORD=...
#   bootstrapper run netmiko-router.yaml -i address=192.0.2.1
version: 1
name: netmiko-router
timeout: 10m

inputs:
  address: {type: string, identity: true}
  port: {type: number, default: 22}
  hostname: {type: string, default: edge1}
  peer: {type: string, default: 198.51.100.1}

secrets:
  admin: env:ROUTER_PASSWORD

appliances:
  router:
    driver: netmiko:cisco_ios
    host: "{{ inputs.address }}"
    port: "{{ inputs.port }}"
    username: netops
    password: "{{ secrets.admin }}"

steps:
  - name: base
    config: |
      hostname {{ inputs.hostname }}
      router bgp 65000
       neighbor {{ inputs.peer }} remote-as 65001
  - run: show running-config
    capture: {asn: 'router bgp (\d+)'}
  - name: remove BGP
    actions: [DELETE]
    config: no router bgp 65000
    unless: {run: show running-config, expect: "{{ 'router bgp' not in reply.text }}"}
  - save: true
    actions: [CREATE, UPDATE, DELETE]

outputs:
  asn: "{{ captured.asn }}"
