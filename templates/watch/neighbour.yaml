# A job: CREATE makes a member a BGP neighbour of an FRR router, and DELETE takes it away.
# The members share the section `router bgp`, which stays for as long as one of them needs it.
version: 1
name: neighbour
timeout: 3m

inputs:
  router: {type: string}
  port: {type: number, default: 22}
  name: {type: string}
  address: {type: string, identity: true}

secrets:
  admin: env:ROUTER_PASSWORD

appliances:
  router:
    driver: frr
    host: "{{ inputs.router }}"
    port: "{{ inputs.port }}"
    username: netops
    password: "{{ secrets.admin }}"

steps:
  - name: neighbour
    ensure: |
      router bgp 65000
       neighbor {{ inputs.address }} remote-as 65001
       neighbor {{ inputs.address }} description {{ inputs.name }}
  - save: true
