# A factory-fresh IOS XE router gets an address and an account at its console, and the rest over SSH.
#
#   export ADMIN_PASSWORD=... ENABLE_SECRET=...
#   bootstrapper run cisco-ios.yaml -i console=consoles.example.net -i console_port=7001 -i address=192.0.2.1
version: 1
name: cisco-ios
timeout: 20m

inputs:
  console: string
  console_port: number
  address: {type: string, identity: true}
  mask: {type: string, default: 255.255.255.0}
  hostname: {type: string, default: edge1}
  banner: {type: text, default: "Authorised use only."}

secrets:
  admin: env:ADMIN_PASSWORD
  # The first boot demands 10 characters, with both cases and a digit.
  enable: env:ENABLE_SECRET

appliances:
  console:
    driver: cisco_ios
    transport: console
    host: "{{ inputs.console }}"
    port: "{{ inputs.console_port }}"
    enable_password: "{{ secrets.enable }}"
  router:
    driver: cisco_ios
    host: "{{ inputs.address }}"
    username: admin
    password: "{{ secrets.admin }}"

steps:
  # Not `ensure`: a DELETE would take away the account and the address by which it comes in.
  - name: access
    appliance: console
    actions: [CREATE]
    config:
      lines: |
        hostname {{ inputs.hostname }}
        ip domain name example.net
        username admin privilege 15 secret 0 {{ secrets.admin }}
        interface GigabitEthernet1
         ip address {{ inputs.address }} {{ inputs.mask }}
         no shutdown
        line vty 0 4
         login local
         transport input ssh
        archive
         path bootflash:archive
        crypto key generate rsa modulus 2048
      answers: {'replace them\? \[yes/no\]:': 'no'}
  # With an archive, this step is all or nothing, and undoes itself if it locks the worker out.
  - name: banner
    appliance: router
    ensure: |
      banner motd ^
      {{ inputs.banner }}
      ^
  - appliance: router
    save: true
