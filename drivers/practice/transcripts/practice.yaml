version: 1
source: recorded
job: |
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
inputs:
  address: 127.0.0.1
  port: 35235
  hostname: edge1
  vlans:
    - id: 10
      name: servers
    - id: 20
      name: guests
action: CREATE
read_back: true
connections:
  - password: <secret:admin>
    fails: refused
  - password: admin
    dialog:
      - read:
          - "##############################################################\r\n"
          - "#  Practice appliance. This is a simulation, not a device.   #\r\n"
          - "##############################################################\r\n"
          - "\r\n"
          - "You must change the factory password before you go on.\r\n"
          - "New password: "
      - write: "<secret:admin>\n"
        read:
          - "\r\n"
          - "Retype new password: "
      - write: "<secret:admin>\n"
        read:
          - "\r\n"
          - "practice# "
      - write: "\n"
        read:
          - "\r\n"
          - "practice# "
      - write: "show version\n"
        read:
          - "show version\r\n"
          - "Practice appliance 0.1.0 (simulation)\r\n"
          - "practice# "
      - write: "show running-config\n"
        read:
          - "show running-config\r\n"
          - "hostname practice\r\n"
          - "practice# "
      - write: "configure\n"
        read:
          - "configure\r\n"
          - "practice(config)# "
      - write: "hostname edge1\n"
        read:
          - "hostname edge1\r\n"
          - "edge1(config)# "
      - write: "ip route 0.0.0.0/0 192.0.2.1\n"
        read:
          - "ip route 0.0.0.0/0 192.0.2.1\r\n"
          - "edge1(config)# "
      - write: "\n"
        read:
          - "\r\n"
          - "edge1(config)# "
      - write: "ntp server 192.0.2.123\n"
        read:
          - "ntp server 192.0.2.123\r\n"
          - "edge1(config)# "
      - write: "\n"
        read:
          - "\r\n"
          - "edge1(config)# "
      - write: "end\n"
        read:
          - "end\r\n"
          - "edge1# "
      - write: "show running-config\n"
        read:
          - "show running-config\r\n"
          - "hostname edge1\r\n"
          - "ip route 0.0.0.0/0 192.0.2.1\r\n"
          - "ntp server 192.0.2.123\r\n"
          - "edge1# "
      - write: "configure\n"
        read:
          - "configure\r\n"
          - "edge1(config)# "
      - write: "vlan 10 name servers\n"
        read:
          - "vlan 10 name servers\r\n"
          - "edge1(config)# "
      - write: "\n"
        read:
          - "\r\n"
          - "edge1(config)# "
      - write: "vlan 20 name guests\n"
        read:
          - "vlan 20 name guests\r\n"
          - "edge1(config)# "
      - write: "end\n"
        read:
          - "end\r\n"
          - "edge1# "
      - write: "show running-config\n"
        read:
          - "show running-config\r\n"
          - "hostname edge1\r\n"
          - "ip route 0.0.0.0/0 192.0.2.1\r\n"
          - "ntp server 192.0.2.123\r\n"
          - "vlan 10 name servers\r\n"
          - "vlan 20 name guests\r\n"
          - "edge1# "
      - write: "show running-config\n"
        read:
          - "show running-config\r\n"
          - "hostname edge1\r\n"
          - "ip route 0.0.0.0/0 192.0.2.1\r\n"
          - "ntp server 192.0.2.123\r\n"
          - "vlan 10 name servers\r\n"
          - "vlan 20 name guests\r\n"
          - "edge1# "
      - write: "save\n"
        read:
          - "save\r\n"
          - "Saved.\r\n"
          - "edge1# "
      - write: "show startup-config\n"
        read:
          - "show startup-config\r\n"
          - "hostname edge1\r\n"
          - "ip route 0.0.0.0/0 192.0.2.1\r\n"
          - "ntp server 192.0.2.123\r\n"
          - "vlan 10 name servers\r\n"
          - "vlan 20 name guests\r\n"
          - "edge1# "
      - write: "show startup-config\n"
        read:
          - "show startup-config\r\n"
          - "hostname edge1\r\n"
          - "ip route 0.0.0.0/0 192.0.2.1\r\n"
          - "ntp server 192.0.2.123\r\n"
          - "vlan 10 name servers\r\n"
          - "vlan 20 name guests\r\n"
          - "edge1# "
      - write: "show version\n"
        read:
          - "show version\r\n"
          - "Practice appliance 0.1.0 (simulation)\r\n"
          - "edge1# "
  - password: <secret:admin>
    dialog:
      - read:
          - "##############################################################\r\n"
          - "#  Practice appliance. This is a simulation, not a device.   #\r\n"
          - "##############################################################\r\n"
          - "\r\n"
          - "edge1# "
      - write: "\n"
        read:
          - "\r\n"
          - "edge1# "
      - write: "show version\n"
        read:
          - "show version\r\n"
          - "Practice appliance 0.1.0 (simulation)\r\n"
          - "edge1# "
result:
  status: SUCCESS
  steps:
    - done
    - done
    - done
    - done
    - done
  outputs:
    hostname: edge1
    release: 0.1.0 (simulation)
