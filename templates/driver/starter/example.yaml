version: 1

inputs:
  address: {type: string, identity: true}
  port: {type: number, default: 22}
  hostname: {type: string, default: edge1}

secrets:
  admin: env:ADMIN_PASSWORD

appliances:
  router:
    driver: starter
    host: "{{ inputs.address }}"
    port: "{{ inputs.port }}"
    username: admin
    password: "{{ secrets.admin }}"

steps:
  - config: hostname {{ inputs.hostname }}
  - save: true
