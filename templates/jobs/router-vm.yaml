# A new FRR server gets a BGP session, over SSH. Heat runs it in ../heat/router-vm.yaml.
version: 1
name: router-vm
timeout: 10m

inputs:
  address: {type: string, identity: true}
  peer: {type: string, default: 198.51.100.1}

secrets:
  admin: env:ROUTER_PASSWORD

appliances:
  router:
    driver: frr
    host: "{{ inputs.address }}"
    username: admin
    password: "{{ secrets.admin }}"

steps:
  - name: peers
    ensure: |
      router bgp 65000
       neighbor {{ inputs.peer }} remote-as 65001
  - run: show version
    capture: {release: 'FRRouting (\S+)'}
  - save: true

outputs:
  release: "{{ captured.release }}"
