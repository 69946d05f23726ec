# A FortiGate VM goes from its factory login, through its licence and a reboot, to policies and an API token.
#
#   export ADMIN_PASSWORD=... FORTIFLEX_TOKEN=...
#   bootstrapper run fortigate.yaml -i address=192.0.2.1
version: 1
name: fortigate
timeout: 30m

inputs:
  address: {type: string, identity: true}
  hostname: {type: string, default: fw1}
  api_from: {type: string, default: 192.0.2.0/24}
  policies:
    type: list
    items:
      id: number
      name: string
      from: string
      to: string
      service: {type: string, default: ALL}
      nat: {type: boolean, default: false}
    default:
      - {id: 1, name: web out, from: port2, to: port1, service: HTTPS, nat: true}

secrets:
  admin: env:ADMIN_PASSWORD
  licence: env:FORTIFLEX_TOKEN
  api_token: {from: "file:fortigate-{{ inputs.hostname }}.token", captured: true}

appliances:
  firewall:
    driver: fortinet_fortios
    host: "{{ inputs.address }}"
    username: admin
    password: "{{ secrets.admin }}"
    factory_password: ""

steps:
  - name: licence
    unless: {run: get system status, expect: '^License Status: Valid'}
    dialog:
      command: execute vm-license {{ secrets.licence }}
      answers: {'continue\? \(y/n\)': y}
    # It reboots.
    reconnect: true
  - name: licence is valid
    run: get system status
    until: '^License Status: Valid'
    timeout: 10m
    capture: {serial: '^Serial-Number: (\S+)'}
  - name: name
    ensure: |
      config system global
          set hostname "{{ inputs.hostname }}"
      end
  # A new policy goes to the end of the table, wherever it stands in the list.
  - name: policies
    ensure: |
      config firewall policy
      {% for policy in inputs.policies %}
          edit {{ policy.id }}
              set name "{{ policy.name }}"
              set srcintf "{{ policy.from }}"
              set dstintf "{{ policy.to }}"
              set srcaddr all
              set dstaddr all
              set schedule always
              set service "{{ policy.service }}"
              set action accept
              set nat {{ 'enable' if policy.nat else 'disable' }}
          next
      {% endfor %}
      end
  - name: API user
    ensure: |
      config system api-user
          edit automation
              set accprofile prof_admin
              set vdom root
              config trusthost
                  edit 1
                      set ipv4-trusthost {{ inputs.api_from }}
                  next
              end
          next
      end
  # A new token ends the one before it, so an update makes none.
  - name: API token
    actions: [CREATE]
    run: execute api-user generate-key automation
    capture: {api_token: '^New API key: (\S+)'}

outputs:
  serial: "{{ captured.serial }}"
