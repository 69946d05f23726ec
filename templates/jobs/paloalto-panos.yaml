# A factory-fresh VM-Series firewall gets a password, a name and address objects.
#
#   export ADMIN_PASSWORD=...
#   bootstrapper run paloalto-panos.yaml -i address=192.0.2.1
version: 1
name: paloalto-panos
timeout: 40m

inputs:
  address: {type: string, identity: true}
  hostname: {type: string, default: fw1}
  networks:
    type: map
    items: string
    default: {office: 198.51.100.0/24}

secrets:
  admin: env:ADMIN_PASSWORD

appliances:
  firewall:
    driver: paloalto_panos
    host: "{{ inputs.address }}"
    username: admin
    password: "{{ secrets.admin }}"
    factory_password: admin

steps:
  - name: base
    ensure: |
      set deviceconfig system hostname {{ inputs.hostname }}
      {% for name, prefix in inputs.networks.items() %}
      set address "{{ name }}" ip-netmask {{ prefix }}
      {% endfor %}
