# A VyOS router with its factory password gets a new one, a name and an inside network.
#
#   export ROUTER_PASSWORD=...
#   bootstrapper run vyos.yaml -i address=192.0.2.1
version: 1
name: vyos

inputs:
  address: {type: string, identity: true}
  hostname: {type: string, default: edge1}
  inside: {type: string, default: 198.51.100.1/24}
  description: {type: string, default: Office network}

secrets:
  admin: env:ROUTER_PASSWORD

appliances:
  router:
    driver: vyos
    host: "{{ inputs.address }}"
    username: vyos
    password: "{{ secrets.admin }}"
    factory_password: vyos

steps:
  - name: base
    ensure: |
      set system host-name {{ inputs.hostname }}
      set interfaces ethernet eth1 description {{ inputs.description }}
      set interfaces ethernet eth1 address {{ inputs.inside }}
  - save: true
