# Two factory-fresh RouterOS 7 routers get a WireGuard link. Each needs the public key that the other has made.
#
#   export HUB_PASSWORD=... BRANCH_PASSWORD=...
#   bootstrapper run mikrotik-pair.yaml -i hub=192.0.2.1 -i branch=192.0.2.2
version: 1
name: mikrotik-pair

inputs:
  hub: {type: string, identity: true}
  branch: {type: string, identity: true}

secrets:
  hub: env:HUB_PASSWORD
  branch: env:BRANCH_PASSWORD

appliances:
  hub:
    driver: mikrotik_routeros
    host: "{{ inputs.hub }}"
    username: admin
    password: "{{ secrets.hub }}"
    factory_password: ""
  branch:
    driver: mikrotik_routeros
    host: "{{ inputs.branch }}"
    username: admin
    password: "{{ secrets.branch }}"
    factory_password: ""

# `add` would add again, so these are for CREATE alone.
steps:
  - name: hub's end
    appliance: hub
    actions: [CREATE]
    config: |
      /interface wireguard add name=wg0 listen-port=13231
      /ip address add interface=wg0 address=10.255.0.1/30
  - name: hub's key
    appliance: hub
    actions: [CREATE]
    run: ':put [/interface wireguard get wg0 public-key]'
    capture: {hub_key: &key '^[A-Za-z0-9+/]{43}=$'}
  - name: branch's end
    appliance: branch
    actions: [CREATE]
    config: |
      /interface wireguard add name=wg0
      /ip address add interface=wg0 address=10.255.0.2/30
      /interface wireguard peers
      add interface=wg0 public-key="{{ captured.hub_key }}" allowed-address=10.255.0.1/32 endpoint-address={{ inputs.hub }} endpoint-port=13231
  - name: branch's key
    appliance: branch
    actions: [CREATE]
    run: ':put [/interface wireguard get wg0 public-key]'
    capture: {branch_key: *key}
  - name: hub's peer
    appliance: hub
    actions: [CREATE]
    config: /interface wireguard peers add interface=wg0 public-key="{{ captured.branch_key }}" allowed-address=10.255.0.2/32

outputs:
  hub_key: "{{ captured.hub_key }}"
  branch_key: "{{ captured.branch_key }}"
