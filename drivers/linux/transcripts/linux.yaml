version: 1
source: recorded
job: |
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
inputs:
  address: 127.0.0.1
  port: 3001
  username: u23000
  folder: appliance
action: CREATE
connections:
  - password: <secret:admin>
    dialog:
      - read:
          - "\r\n"
          - "The programs included with the Debian GNU/Linux system are free software;\r\n"
          - "the exact distribution terms for each program are described in the\r\n"
          - "individual files in /usr/share/doc/*/copyright.\r\n"
          - "\r\n"
          - "Debian GNU/Linux comes with ABSOLUTELY NO WARRANTY, to the extent\r\n"
          - "permitted by applicable law.\r\n"
          - "$ "
      - write: "\n"
        read:
          - "\r\n"
          - "$ "
      - write: "unset PROMPT_COMMAND; export PS1=\"$(printf '\\nbootstrapper:$?: ')\" PS2='bootstrapper:more: ' ENV= HISTFILE=/dev/null TERM=dumb PAGER=cat SYSTEMD_PAGER=cat DEBIAN_FRONTEND=noninteractive; command -v bash >/dev/null && exec bash --noediting --norc --noprofile +H +o history; exec sh\n"
        read:
          - "unset PROMPT_COMMAND; export PS1=\"$(printf '\\nbootstrapper:$?: ')\" PS2='bootstrapper:more: ' ENV= HISTFILE=/dev/null TERM=dumb PAGER=cat SYSTEMD_PAGER=cat DEBIAN_FRONTEND=noninteractive; command -v bash >/dev/null && exec bash --noediting --norc --noprofile +H +o history; exec sh\r\n"
          - "\r\n"
          - "bootstrapper:0: "
      - write: "test ! -e /run/nologin\n"
        read:
          - "test ! -e /run/nologin\r\n"
          - "\r\n"
          - "bootstrapper:0: "
      - write: "test -d appliance\n"
        read:
          - "test -d appliance\r\n"
          - "\r\n"
          - "bootstrapper:1: "
      - write: "mkdir -p -- appliance\n"
        read:
          - "mkdir -p -- appliance\r\n"
          - "\r\n"
          - "bootstrapper:0: "
      - write: "uname -r\n"
        read:
          - "uname -r\r\n"
          - "7.3.0-fc-v793\r\n"
          - "\r\n"
          - "bootstrapper:0: "
uploads:
  - path: appliance/licence
    mode: '0600'
    text: <secret:licence>
result:
  status: SUCCESS
  steps:
    - done
    - done
    - done
  outputs:
    kernel: 7.3.0-fc-v793
