# The job of `bootstrapper demo`: a simulated appliance, from factory-fresh to configured.
version: 1
name: practice
timeout: 1m

inputs:
  address: {type: string, default: 127.0.0.1, identity: true}
  port: {type: number}
  hostname: {type: string, default: edge1}
  vlans:
    type: list
    items: {id: number, name: string}
    default:
      - {id: 10, name: servers}
      - {id: 20, name: guests}

secrets:
  admin: {from: "file:practice-password", generate: true}

appliances:
  router:
    driver: practice
    host: "{{ inputs.address }}"
    port: "{{ inputs.port }}"
    username: admin
    factory_password: admin
    password: "{{ secrets.admin }}"

steps:
  - name: base
    ensure: |
      hostname {{ inputs.hostname }}
      ip route 0.0.0.0/0 192.0.2.1
      ntp server 192.0.2.123
  - name: vlans
    ensure: |
      {% for vlan in inputs.vlans %}
      vlan {{ vlan.id }} name {{ vlan.name }}
      {% endfor %}
  - save: true
  - name: read back
    run: show startup-config
    expect: ^hostname {{ inputs.hostname }}$
    capture:
      hostname: ^hostname (\S+)
  - run: show version
    capture: {release: 'appliance (.+)'}

outputs:
  hostname: "{{ captured.hostname }}"
  release: "{{ captured.release }}"
