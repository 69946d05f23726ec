version: 1
description: >
  A Linux server joins a Salt master, and its backup if there is one, with a key of its own, and then
  HAProxy's pool. On DELETE it leaves them, the pool first. DELETE does not connect to the server, which
  may be dead by then.
timeout: 20m

inputs:
  name: {type: string, identity: true, description: Its name in the pool and on the master.}
  address: {type: string, identity: true}
  port: {type: number, default: 8080, description: Where it serves.}
  username: {type: string, default: debian, description: A user who may sudo without a password.}
  ssh_port: {type: number, default: 22}
  salt_folder: {type: string, default: /etc/salt}
  key_bits: {type: number, default: 2048, description: The size of its minion's RSA key.}

  balancer: {type: string, identity: true, description: The address or the path of HAProxy's socket.}
  balancer_port: {type: number, default: 9999}
  balancer_jump_host: {type: string, default: "", description: "HAProxy's machine, as user@host. It takes ssh_key."}
  balancer_config: {type: string, default: "", description: "HAProxy's file there, so that the pool outlasts a reload."}
  backend: {type: string, default: web, identity: true}

  master: {type: string, identity: true, description: The address of the Salt master and of salt-api.}
  master_port: {type: number, default: 8000}
  master_ca: {type: text, default: "", description: The private CA of salt-api's certificate.}
  master_username: {type: string, default: bootstrapper}
  master_eauth: {type: string, default: pam}
  backup_master: {type: string, default: "", description: "It has the master's key pair, port and login."}
  backup_master_ca: {type: text, default: "", description: If it is not master_ca.}
  patience: {type: string, default: 30s, description: How long a minion must be silent to count as dead.}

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
  master: &master
    driver: salt
    host: "{{ inputs.master }}"
    port: "{{ inputs.master_port }}"
    ca_cert: "{{ inputs.master_ca }}"
    username: "{{ inputs.master_username }}"
    password: "{{ secrets.master_password }}"
    options: {eauth: "{{ inputs.master_eauth }}"}
  # An appliance needs a host even if no step uses it. By `previous`, a member that gains a backup is still
  # the same one to the ledger, and a DELETE finds the backup that it joined.
  backup:
    <<: *master
    host: "{{ inputs.backup_master or previous.backup_master | default('') or inputs.master }}"
    ca_cert: "{{ inputs.backup_master_ca or previous.backup_master_ca | default('') or inputs.master_ca }}"
  balancer:
    driver: haproxy
    host: "{{ inputs.balancer }}"
    port: "{{ inputs.balancer_port }}"
    jump_host: "{{ inputs.balancer_jump_host }}"
    private_key: "{{ secrets.ssh_key }}"
    options: {config: "{{ inputs.balancer_config }}"}

steps:
  # A key that came with the image would be every member's, so a new name gets a new one.
  - name: make its key
    appliance: member
    config: |
      keys={{ inputs.salt_folder }}/pki/minion; file={{ inputs.salt_folder }}/minion.d/member.conf
      sudo systemctl stop salt-minion
      sudo rm -f "$file" "$keys/minion.pem" "$keys/minion.pub" "$keys/minion_master.pub"
      sudo mkdir -p "${file%/*}" "$keys"
      sudo ssh-keygen -q -t rsa -b {{ inputs.key_bits }} -m PEM -N '' -f "$keys/minion.pem"
      public=$(sudo ssh-keygen -e -m PKCS8 -f "$keys/minion.pem.pub")
      sudo rm "$keys/minion.pem.pub"
      echo "$public" | sudo tee "$keys/minion.pub"
      sudo tee "$file" <<'END'
      id: '{{ inputs.name }}'
      END
    unless:
      run: >-
        sudo test -s {{ inputs.salt_folder }}/pki/minion/minion.pem
        && sudo cat {{ inputs.salt_folder }}/minion.d/member.conf
      expect: "^id: '{{ inputs.name }}'$"

  # No master hears of the key before this, so a DELETE knows every key that it has to revoke.
  - name: read its public key
    appliance: member
    run: sudo cat {{ inputs.salt_folder }}/pki/minion/minion.pub
    capture: {public_key: '-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----'}

  - name: find the master
    appliance: master
    show_key: &minion
      name: "{{ inputs.name }}"
      public_key: "{{ captured.public_key }}"
    capture:
      master_finger: "{{ reply.json.master_finger }}"
      key_state: "{{ reply.json.state }}"

  - name: find the backup, with the master's key pair
    appliance: backup
    when: &has_backup inputs.backup_master != ''
    show_key: *minion
    expect: "{{ reply.json.master_finger == captured.master_finger }}"
    capture: {backup_key_state: "{{ reply.json.state }}"}

  # A minion is silent on the master that it does not use, so both are asked before either gives its name away.
  - name: claim the name
    appliance: master
    when: &master_lacks_key captured.key_state != 'accepted'
    claim: &patiently {<<: *minion, patience: "{{ inputs.patience }}"}
    capture: {silent_key: "{{ reply.json.silent_key }}"}

  - name: claim the name on the backup
    appliance: backup
    when: &backup_lacks_key inputs.backup_master != '' and captured.get('backup_key_state') != 'accepted'
    claim: *patiently
    capture: {backup_silent_key: "{{ reply.json.silent_key }}"}

  # salt-api cannot be given a key. salt-call tries to log in once, which leaves the key with the master.
  # It runs on a copy of the configuration, since a minion that fails over would never give up.
  - name: offer the key
    appliance: member
    for_each: "{{ [inputs.master, inputs.backup_master] | select | list }}"
    when: captured.get('key_state' if item == inputs.master else 'backup_key_state') != 'accepted'
    config: |
      folder={{ inputs.salt_folder }}; copy=$(sudo mktemp -d)
      sudo cp -RL "$folder/minion.d" "$copy"
      sudo test ! -e "$folder/minion" || sudo cp "$folder/minion" "$copy"
      sudo tee "$copy/minion.d/~offer.conf" <<'END'
      pki_dir: '{{ inputs.salt_folder }}/pki/minion'
      master: '{{ item }}'
      master_type: str
      master_tries: 1
      master_finger: '{{ captured.master_finger }}'
      retry_dns: 0
      rejected_retry: true
      END
      said=$(sudo salt-call -c "$copy" --skip-grains test.ping 2>&1 && echo accepted) || true
      sudo rm -r "$copy"
      case $said in *accepted | *"key been accepted?"*) ;; *) echo "$said" | tail -n 3; false ;; esac
    # It is safe to repeat, which only a step with an `unless` is taken to be.
    unless: {run: "false"}
    retries: 2

  - name: accept
    appliance: master
    when: *master_lacks_key
    accept: {<<: *minion, replaces: "{{ captured.get('silent_key', '') }}"}

  - name: accept on the backup
    appliance: backup
    when: *backup_lacks_key
    accept: {<<: *minion, replaces: "{{ captured.get('backup_silent_key', '') }}"}

  - name: start the minion
    appliance: member
    config: |
      folder={{ inputs.salt_folder }}
      sudo systemctl stop salt-minion
      sudo rm -f "$folder/pki/minion/minion_master.pub"
      sudo tee "$folder/minion.d/member.new" <<'END'
      id: '{{ inputs.name }}'
      {% if inputs.backup_master %}
      master: ['{{ inputs.master }}', '{{ inputs.backup_master }}']
      master_type: failover
      master_alive_interval: 10
      master_tries: -1
      retry_dns: 0
      {% else %}
      master: '{{ inputs.master }}'
      {% endif %}
      rejected_retry: true
      acceptance_wait_time: 2
      master_finger: '{{ captured.master_finger }}'
      END
      sudo mv "$folder/minion.d/member.new" "$folder/minion.d/member.conf"
      sudo systemctl start salt-minion
    unless:
      run: systemctl is-active --quiet salt-minion && sudo cat {{ inputs.salt_folder }}/minion.d/member.conf
      expect:
        - "^master: \\[?'{{ inputs.master }}'(, '{{ inputs.backup_master }}'\\])?$"
        - "{{ ('master_type: failover' in reply.text) == (inputs.backup_master != '') }}"
        - "^master_finger: '{{ captured.master_finger }}'$"

  # It keeps the key of the master that lets it in.
  - name: wait for it to log in
    appliance: member
    run:
      command: >-
        if ! systemctl is-active --quiet salt-minion; then echo the minion has exited;
        elif sudo test -e {{ inputs.salt_folder }}/pki/minion/minion_master.pub; then echo logged in; fi
      idempotent: true
    until: logged in|exited
    expect: logged in
    unless: {run: "sudo test -e {{ inputs.salt_folder }}/pki/minion/minion_master.pub"}

  - name: look for it on the master
    appliance: master
    when: *has_backup
    ping: {<<: *minion, patience: 10s}
    capture: {answers: "{{ reply.json.answers }}"}

  - name: look for it on the backup
    appliance: backup
    when: inputs.backup_master != '' and not captured.get('answers')
    ping: {<<: *minion, patience: 30s}
    capture: {answers: "{{ reply.json.answers }}"}

  - name: wait for it to answer
    appliance: master
    when: inputs.backup_master == '' or not captured.get('answers')
    ping: *minion
    until: "{{ reply.json.answers }}"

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

  # A minion that outlives its key offers it again, so it is stopped before either master deletes that.
  - name: stop the minion
    actions: [DELETE]
    appliance: master
    when: &had_backup (inputs.backup_master or previous.backup_master | default('')) != ''
    stop_minion: &leaver
      name: "{{ inputs.name }}"
      public_key: "{{ captured.public_key | default('') }}"
      patience: 1s
    capture: {stopped: "{{ reply.json.stopped }}"}

  # If the master is down, the minion may still be on its way here.
  - name: stop the minion through the backup
    actions: [DELETE]
    appliance: backup
    when: (inputs.backup_master or previous.backup_master | default('')) != '' and not captured.get('stopped')
    stop_minion: {<<: *leaver, patience: "{{ inputs.patience }}"}
    capture: {stopped: "{{ reply.json.stopped }}"}

  - name: revoke
    actions: [DELETE]
    appliance: master
    revoke:
      <<: *leaver
      stop: "{{ not captured.get('stopped') }}"
      patience: "{{ '1s' if inputs.backup_master else inputs.patience }}"

  - name: revoke on the backup
    actions: [DELETE]
    appliance: backup
    when: *had_backup
    revoke: *leaver
