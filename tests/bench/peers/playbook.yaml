- hosts: all
  gather_facts: false
  vars:
    ansible_connection: ansible.netcommon.network_cli
    ansible_network_os: cisco.ios.ios
    # The libssh binding sleeps between reads.
    ansible_network_cli_ssh_type: paramiko
    ansible_user: netops
    ansible_password: "{{ lookup('env', 'ROUTER_PASSWORD') }}"
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_host_key_checking: false
    ansible_command_timeout: 300
    ansible_network_import_modules: true
    # By default it waits 0.1 s after every prompt, in case more follows.
    ansible_buffer_read_timeout: 0
    # The IOS profile does not know FRR's words for an error.
    ansible_terminal_stderr_re: [{pattern: "% Unknown command"}, {pattern: "% Command incomplete"}]
  tasks:
    # This release of ios_config, given `lines`, sends the whole block once for each line.
    - ansible.netcommon.cli_config:
        config: "{{ lookup('file', file) }}"
        diff_match: "{{ match }}"
