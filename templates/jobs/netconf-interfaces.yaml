# A NETCONF appliance gets the interfaces of a list. An update removes those that have left the list.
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
    config: |
      <interfaces xmlns="urn:ietf:params:xml:ns:yang:ietf-interfaces"
                  xmlns:ianaift="urn:ietf:params:xml:ns:yang:iana-if-type">
        {% for name in previous.interfaces | map(attribute='name') | difference(inputs.interfaces | map(attribute='name')) %}
        <interface nc:operation="remove"><name>{{ name }}</name></interface>
        {% endfor %}
        {% for interface in inputs.interfaces %}
        <interface>
          <name>{{ interface.name }}</name>
          <description>{{ interface.description }}</description>
          <type>ianaift:ethernetCsmacd</type>
        </interface>
        {% endfor %}
      </interfaces>
  - name: remove interfaces
    actions: [DELETE]
    config: |
      <interfaces xmlns="urn:ietf:params:xml:ns:yang:ietf-interfaces">
        {% for interface in inputs.interfaces %}
        <interface nc:operation="remove"><name>{{ interface.name }}</name></interface>
        {% endfor %}
      </interfaces>
  - get: |
      <netconf-state xmlns="urn:ietf:params:xml:ns:yang:ietf-netconf-monitoring">
        <statistics/>
      </netconf-state>
    capture: {started: '<netconf-start-time>(.+?)<'}
  - save: true
    actions: [CREATE, UPDATE, DELETE]

outputs:
  started: "{{ captured.started }}"
