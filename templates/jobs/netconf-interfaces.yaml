# A NETCONF appliance gets the interfaces of a list. UPDATE withdraws those that have left it, and DELETE all.
#
#   export NETCONF_PASSWORD=...
#   bootstrapper run netconf-interfaces.yaml -i address=192.0.2.1
version: 1
name: netconf-interfaces
timeout: 10m

inputs:
  address: {type: string, identity: true}
  port: {type: number, default: 830}
  username: {type: string, default: admin}
  interfaces:
    type: list
    items: {name: string, description: string}
    default:
      - {name: eth1, description: uplink}

secrets:
  admin: env:NETCONF_PASSWORD

appliances:
  router:
    driver: netconf
    host: "{{ inputs.address }}"
    port: "{{ inputs.port }}"
    username: "{{ inputs.username }}"
    password: "{{ secrets.admin }}"

steps:
  - name: interfaces
    ensure: |
      <interfaces xmlns="urn:ietf:params:xml:ns:yang:ietf-interfaces"
                  xmlns:ianaift="urn:ietf:params:xml:ns:yang:iana-if-type">
        {% for interface in inputs.interfaces %}
        <interface>
          <name>{{ interface.name }}</name>
          <description>{{ interface.description }}</description>
          <type>ianaift:ethernetCsmacd</type>
        </interface>
        {% endfor %}
      </interfaces>
  - get: |
      <netconf-state xmlns="urn:ietf:params:xml:ns:yang:ietf-netconf-monitoring">
        <statistics/>
      </netconf-state>
    capture: {started: '<netconf-start-time>(.+?)<'}
  - save: true

outputs:
  started: "{{ captured.started }}"
