heat_template_version: 2018-08-31

description: >
  Applies a script and a playbook to a Linux host that has SSH and no agent, and undoes them when the stack
  is deleted. The playbook needs an image from
  'bootstrapper image build --with ansible-core --apt openssh-client'.

parameters:
  address: {type: string}
  port: {type: number, default: 22}
  username: {type: string, default: admin}
  password_secret: {type: string, description: The name of the Barbican secret that has the user's password.}
  greeting: {type: string, default: Welcome}
  image: {type: string, default: bootstrapper-worker}
  ansible_image: {type: string, default: bootstrapper-ansible}
  flavor: {type: string, default: worker}
  network: {type: string, default: private}

resources:
  appliance:
    type: OS::Heat::Value
    properties:
      value:
        host: {get_param: address}
        port: {get_param: port}
        username: {get_param: username}
        password: {list_join: [":", [barbican, {get_param: password_secret}]]}

  script_config:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      inputs: [{name: greeting}]
      outputs: [{name: kernel}]
      config: |
        #!/bin/sh -e
        if [ "$deploy_action" = DELETE ]; then
          rm -f from-script
        else
          printf '%s\n' "$greeting" > from-script
        fi
        printf %s "$(uname -r)" > "$heat_outputs_path.kernel"

  script:
    type: Bootstrapper::Deployment
    properties:
      config: {get_resource: script_config}
      input_values: {greeting: {get_param: greeting}}
      actions: [CREATE, UPDATE, DELETE]
      appliance: {get_attr: [appliance, value]}
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}}]

  playbook_config:
    type: OS::Heat::SoftwareConfig
    properties:
      group: ansible
      inputs: [{name: greeting}]
      outputs: [{name: file}]
      config: |
        - hosts: all
          gather_facts: false
          tasks:
            - when: deploy_action == 'DELETE'
              file: {path: ~/from-playbook, state: absent}
            - when: deploy_action != 'DELETE'
              block:
                - copy: {dest: ~/from-playbook, content: "{{ greeting }}\n"}
                  register: written
                - copy: {dest: "{{ heat_outputs_path }}.file", content: "{{ written.dest }}"}
                  delegate_to: localhost

  playbook:
    type: Bootstrapper::Deployment
    properties:
      config: {get_resource: playbook_config}
      input_values: {greeting: {get_param: greeting}}
      actions: [CREATE, UPDATE, DELETE]
      appliance: {get_attr: [appliance, value]}
      image: {get_param: ansible_image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}}]

outputs:
  kernel: {value: {get_attr: [script, kernel]}}
  file: {value: {get_attr: [playbook, file]}}
  recap: {value: {get_attr: [playbook, deploy_stdout]}}
