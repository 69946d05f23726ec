# Stands for a person who types a line into the practice appliance. `bootstrapper demo` makes a drift with it.
version: 1
name: by-hand
timeout: 1m

inputs:
  port: {type: number, default: 2022}
  line: {type: string}

secrets:
  admin: file:practice-password

appliances:
  router:
    driver: practice
    host: 127.0.0.1
    port: "{{ inputs.port }}"
    username: admin
    password: "{{ secrets.admin }}"

steps:
  - name: type
    config: "{{ inputs.line }}"
