# Gives each appliance of a fleet a new password of its own:
#   bootstrapper run rotate-passwords.yaml --each appliances.csv --parallel 20 --max-failures 5
# appliances.csv has the headings name and address. passwords/NAME holds each one's present password.
version: 1
name: rotate-passwords
timeout: 2m

inputs:
  name: {type: string, identity: true}
  address: {type: string}
  port: {type: number, default: 22}
  username: {type: string, default: admin}

secrets:
  # Or barbican:, vault: or aws:. The old value stays until a fresh login has proved the new one.
  admin: {from: "file:passwords/{{ inputs.name }}", rotate: true}

appliances:
  host:
    driver: linux
    host: "{{ inputs.address }}"
    port: "{{ inputs.port }}"
    username: "{{ inputs.username }}"
    password: "{{ secrets.admin }}"

steps:
  - name: password
    set_password: "{{ secrets.admin }}"
