heat_template_version: 2018-08-31

description: >
  An FRR server, which has no cloud-init, gets a BGP session. Its security group lets in
  SSH from the worker, and nothing else.

parameters:
  appliance_image: {type: string, default: appliance-frr}
  password_secret:
    type: string
    description: The name of the Barbican secret that holds the password of the image's user admin.
  peer: {type: string, default: 198.51.100.1}
  image: {type: string, default: bootstrapper-worker}
  flavor: {type: string, default: worker}
  network: {type: string, default: private}
  timeout: {type: number, default: 600}

resources:
  worker_group:
    type: OS::Neutron::SecurityGroup

  appliance_group:
    type: OS::Neutron::SecurityGroup

  allow_ssh:
    type: OS::Neutron::SecurityGroupRule
    properties:
      security_group: {get_resource: appliance_group}
      remote_group: {get_resource: worker_group}
      protocol: tcp
      port_range_min: 22
      port_range_max: 22

  appliance:
    type: OS::Nova::Server
    properties:
      image: {get_param: appliance_image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}}]
      security_groups: [{get_resource: appliance_group}]
      user_data_format: RAW

  bootstrap:
    type: Bootstrapper::Job
    depends_on: allow_ssh
    properties:
      job: {get_file: ../jobs/router-vm.yaml}
      # A server that is replaced or rebuilt is a new appliance.
      generation: {list_join: [' ', [{get_resource: appliance}, {get_param: appliance_image}]]}
      # The stack deletes the appliance too, so nothing needs to be withdrawn from it.
      actions: [CREATE, UPDATE]
      input_values:
        address: {get_attr: [appliance, first_address]}
        peer: {get_param: peer}
      secrets:
        admin: {list_join: ['', ['barbican:', {get_param: password_secret}]]}
      timeout: {get_param: timeout}
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}}]
      security_groups: [{get_resource: worker_group}]

outputs:
  address: {value: {get_attr: [appliance, first_address]}}
  release: {value: {get_attr: [bootstrap, outputs, release]}}
