# A factory-fresh Junos device gets a root password, an address and SSH, at its console.
#
#   export ROOT_PASSWORD=...
#   bootstrapper run juniper-junos.yaml -i console=consoles.example.net -i console_port=7001 -i address=192.0.2.1/24
version: 1
name: juniper-junos
timeout: 30m

inputs:
  console: string
  console_port: number
  address: {type: string, identity: true, description: With its prefix length}
  hostname: {type: string, default: edge1}
  location: {type: string, default: Rack 1}

secrets:
  root: env:ROOT_PASSWORD

appliances:
  router:
    driver: juniper_junos
    transport: console
    host: "{{ inputs.console }}"
    port: "{{ inputs.console_port }}"
    username: root
    password: "{{ secrets.root }}"
    # Root is given `password` before the first step, as nothing can be committed without one.
    factory_password: ""

steps:
  - name: base
    ensure: |
      set system host-name {{ inputs.hostname }}
      set system services ssh
      set snmp location "{{ inputs.location }}"
      set interfaces fxp0 unit 0 family inet address {{ inputs.address }}
  - run: show version
    capture: {release: '^Junos: (\S+)'}

outputs:
  release: "{{ captured.release }}"
