# Gives an appliance that is a Linux host its licence. Values are quoted for the shell.
version: 1
name: linux

inputs:
  address: {type: string, identity: true}
  port: {type: number, default: 22}
  username: {type: string, default: admin}
  folder: {type: string, default: appliance}

secrets:
  admin: env:ADMIN_PASSWORD
  licence: {from: "file:licence.txt", type: text}

appliances:
  host:
    driver: linux
    host: "{{ inputs.address }}"
    port: "{{ inputs.port }}"
    username: "{{ inputs.username }}"
    password: "{{ secrets.admin }}"

steps:
  - name: folder
    run: mkdir -p -- {{ inputs.folder }}
    unless: {run: "test -d {{ inputs.folder }}"}
  - name: licence
    put: {path: "{{ inputs.folder }}/licence", content: "{{ secrets.licence }}"}
  - run: uname -r
    capture: {kernel: '\S+'}
  - run: rm -f -- {{ inputs.folder }}/licence
    actions: [DELETE]

outputs:
  kernel: "{{ captured.kernel }}"
