version: 1
description: >
  A Linux server joins a Salt master with a key of its own, and then HAProxy's pool. On DELETE it leaves
  both, the pool first. DELETE does not connect to the server, which may be dead by then.
timeout: 20m

inputs:
  name: {type: string, identity: true, description: Its name in the pool and on the master.}
  address: {type: string, identity: true}
  port: {type: number, default: 8080, description: Where it serves.}
  username: {type: string, default: debian, description: A user who may sudo without a password.}
  ssh_port: {type: number, default: 22}
  salt_folder: {type: string, default: /etc/salt}

  balancer: {type: string, identity: true, description: The address of HAProxy's runtime API.}
  balancer_port: {type: number, default: 9999}
  backend: {type: string, default: web, identity: true}

  master: {type: string, identity: true, description: The address of the Salt master and of salt-api.}
  master_port: {type: number, default: 8000}
  master_ca: {type: text, default: "", description: The private CA of salt-api's certificate.}
  master_username: {type: string, default: bootstrapper}
  master_eauth: {type: string, default: pam}
  patience: {type: string, default: 30s, description: How long a minion must be silent to lose its name.}

secrets:
  ssh_key: env:MEMBER_SSH_KEY
  master_password: env:SALT_API_PASSWORD

appliances:
  member:
    driver: linux
    host: "{{ inputs.address }}"
    port: "{{ inputs.ssh_port }}"
    username: "{{ inputs.username }}"
    private_key: "{{ secrets.ssh_key }}"
  master:
    driver: salt
    host: "{{ inputs.master }}"
    port: "{{ inputs.master_port }}"
    ca_cert: "{{ inputs.master_ca }}"
    username: "{{ inputs.master_username }}"
    password: "{{ secrets.master_password }}"
    options: {eauth: "{{ inputs.master_eauth }}"}
  balancer:
    driver: haproxy
    host: "{{ inputs.balancer }}"
    port: "{{ inputs.balancer_port }}"

steps:
  - name: find the master
    appliance: master
    show_key: "{{ inputs.name }}"
    capture:
      master_finger: "{{ reply.json.master_finger }}"
      key_state: "{{ reply.json.state }}"

  # A key that came with the image would be every member's, so the minion makes a new one for a new name.
  - name: start the minion
    appliance: member
    config: |
      keys={{ inputs.salt_folder }}/pki/minion; file={{ inputs.salt_folder }}/minion.d/member.conf
      sudo systemctl stop salt-minion
      sudo grep -qsxF "id: '{{ inputs.name }}'" "$file" || sudo rm -f "$keys/minion.pem" "$keys/minion.pub"
      sudo mkdir -p "${file%/*}"
      sudo tee "$file" <<'END'
      id: '{{ inputs.name }}'
      master: '{{ inputs.master }}'
      rejected_retry: true
      acceptance_wait_time: 2
      master_finger: '{{ captured.master_finger }}'
      END
      sudo systemctl start salt-minion
    unless:
      run: >-
        test {{ captured.key_state }} = accepted && systemctl is-active --quiet salt-minion
        && sudo cat {{ inputs.salt_folder }}/minion.d/member.conf
      expect:
        - "^id: '{{ inputs.name }}'$"
        - "^master: '{{ inputs.master }}'$"
        - "^master_finger: '{{ captured.master_finger }}'$"

  - name: read its public key
    appliance: member
    run: sudo cat {{ inputs.salt_folder }}/pki/minion/minion.pub
    until: END PUBLIC KEY
    capture: {public_key: '-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----'}

  - name: enrol
    appliance: master
    enrol:
      name: "{{ inputs.name }}"
      public_key: "{{ captured.public_key }}"
      patience: "{{ inputs.patience }}"

  - name: join the pool
    appliance: balancer
    add_member:
      backend: "{{ inputs.backend }}"
      name: "{{ inputs.name }}"
      address: "{{ inputs.address }}"
      port: "{{ inputs.port }}"
      settings: {check: true, inter: 1s}

  - name: leave the pool
    actions: [DELETE]
    appliance: balancer
    remove_member: {backend: "{{ inputs.backend }}", name: "{{ inputs.name }}", address: "{{ inputs.address }}"}

  - name: revoke
    actions: [DELETE]
    appliance: master
    revoke:
      name: "{{ inputs.name }}"
      public_key: "{{ captured.public_key | default('') }}"
      patience: "{{ inputs.patience }}"
      stop: true
