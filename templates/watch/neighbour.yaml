# A job: CREATE makes a member a BGP neighbour of an FRR router, and DELETE takes it away.
version: 1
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
  - name: join
    config: |
      router bgp 65000
       neighbor {{ inputs.address }} remote-as 65001
       neighbor {{ inputs.address }} description {{ inputs.name }}
  - name: leave
    actions: [DELETE]
    config: |
      router bgp 65000
       no neighbor {{ inputs.address }}
    unless:
      run: show running-config
      expect: "{{ ('neighbor ' ~ inputs.address ~ ' ') not in reply.text }}"
  - save: true
    actions: [CREATE, DELETE]
