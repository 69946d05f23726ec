# A factory-fresh ASAv gets an enable password, an address, an account and SSH, at its console.
#
#   export ADMIN_PASSWORD=... ENABLE_PASSWORD=...
#   bootstrapper run cisco-asa.yaml -i console=consoles.example.net -i console_port=7001 -i address=192.0.2.1
version: 1
name: cisco-asa
timeout: 20m

inputs:
  console: string
  console_port: number
  address: {type: string, identity: true}
  mask: {type: string, default: 255.255.255.0}
  hostname: {type: string, default: fw1}
  ssh_from: {type: string, default: 192.0.2.0 255.255.255.0}

secrets:
  admin: env:ADMIN_PASSWORD
  enable: env:ENABLE_PASSWORD

appliances:
  firewall:
    driver: cisco_asa
    transport: console
    host: "{{ inputs.console }}"
    port: "{{ inputs.console_port }}"
    enable_password: "{{ secrets.enable }}"

steps:
  - name: management
    ensure: |
      hostname {{ inputs.hostname }}
      interface Management0/0
       nameif management
       security-level 100
       ip address {{ inputs.address }} {{ inputs.mask }}
       no shutdown
  - name: SSH
    ensure: |
      username admin password {{ secrets.admin }} privilege 15
      aaa authentication ssh console LOCAL
      ssh {{ inputs.ssh_from }} management
  - name: host key
    actions: [CREATE]
    config: crypto key generate ecdsa elliptic-curve 256 noconfirm
  - save: true
