# Calls an existing Ansible playbook, which is on the worker, as is ansible-core.
# The playbook sees the variables `inputs` and `bootstrapper_action`.
#
#   export HOST_PASSWORD=...
#   bootstrapper run ansible-playbook.yaml -i address=192.0.2.1 -i playbook=$PWD/site.yml \
#       -i host_key="$(cat ssh_host_ed25519_key.pub)"
version: 1
name: ansible-playbook
timeout: 20m

inputs:
  address: {type: string, identity: true}
  port: {type: number, default: 22}
  username: {type: string, default: admin}
  host_key: {type: string}
  playbook: {type: string}
  greeting: {type: string, default: Welcome}

secrets:
  admin: env:HOST_PASSWORD

appliances:
  host:
    driver: script
    host: "{{ inputs.address }}"
    port: "{{ inputs.port }}"
    username: "{{ inputs.username }}"
    password: "{{ secrets.admin }}"

steps:
  - name: playbook
    actions: [CREATE, UPDATE, DELETE]
    run:
      command: [ansible-playbook, --inventory, inventory.yml, --, "{{ inputs.playbook }}"]
      env:
        ANSIBLE_PIPELINING: "true"
        ANSIBLE_SSH_ARGS: -o StrictHostKeyChecking=yes -o HostKeyAlias=appliance
      files:
        known_hosts: "appliance {{ inputs.host_key }}"
        # Ansible takes what a lookup gives as data, whereas it would render a value written here.
        inventory.yml: |
          {% raw %}
          all:
            hosts:
              appliance:
                ansible_host: "{{ lookup('env', 'BOOTSTRAPPER_HOST') }}"
                ansible_port: "{{ lookup('env', 'BOOTSTRAPPER_PORT') }}"
                ansible_user: "{{ lookup('env', 'BOOTSTRAPPER_USERNAME') }}"
                ansible_password: "{{ lookup('env', 'BOOTSTRAPPER_PASSWORD') }}"
                ansible_ssh_common_args: "-o UserKnownHostsFile={{ inventory_dir | quote }}/known_hosts"
                bootstrapper_action: "{{ lookup('env', 'BOOTSTRAPPER_ACTION') }}"
                inputs: "{{ lookup('env', 'BOOTSTRAPPER_INPUTS') | from_json }}"
          {% endraw %}
    # Ansible's exit code is 0 when no host has matched, too.
    expect: 'appliance +: ok=\d+'
    capture: {changed: 'appliance +: .*changed=(\d+)'}

outputs:
  changed: "{{ captured.changed }}"
