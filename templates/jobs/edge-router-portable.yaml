# edge-router.yaml for Bootstrapper::PortableJob, which keeps no state and so cannot run `ensure`.
# The job itself removes the peers that have left the list. Deleting the stack leaves the session.
version: 1
name: edge-router-portable
timeout: 10m

inputs:
  address: {type: string, identity: true}
  port: {type: number, default: 22}
  asn: {type: number, default: 65000}
  peers:
    type: list
    items: {address: string, asn: number}
    default:
      - {address: 198.51.100.1, asn: 65001}

secrets:
  admin: env:ROUTER_PASSWORD

appliances:
  router:
    driver: frr
    host: "{{ inputs.address }}"
    port: "{{ inputs.port }}"
    username: netops
    password: "{{ secrets.admin }}"

steps:
  - name: base
    config: router bgp {{ inputs.asn }}
  - name: old peers
    for_each: >-
      {{ previous.peers | map(attribute='address') | difference(inputs.peers | map(attribute='address')) }}
    actions: [UPDATE]
    config: |
      router bgp {{ inputs.asn }}
       no neighbor {{ item }}
  - name: peers
    config: |
      router bgp {{ inputs.asn }}
      {% for peer in inputs.peers %}
       neighbor {{ peer.address }} remote-as {{ peer.asn }}
      {% endfor %}
  - run: show version
    capture: {release: 'FRRouting (\S+)'}
  - save: true

outputs:
  release: "{{ captured.release }}"
