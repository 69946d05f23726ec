# An FRR router gets BGP sessions. UPDATE withdraws a peer that has left the list, and DELETE all of them.
#
#   export ROUTER_PASSWORD=...
#   bootstrapper run edge-router.yaml -i address=192.0.2.1
version: 1
name: edge-router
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
  - name: peers
    ensure: |
      router bgp {{ inputs.asn }}
      {% for peer in inputs.peers %}
       neighbor {{ peer.address }} remote-as {{ peer.asn }}
      {% endfor %}
  - run: show version
    capture: {release: 'FRRouting (\S+)'}
  - save: true

outputs:
  release: "{{ captured.release }}"
