heat_template_version: 2018-08-31

description: >
  A service VM with its bootstrap job. The job waits for the VM to boot and replaces its factory
  password with a generated one, which is in Barbican and nowhere in Heat. The appliance is the
  simulation that ships with bootstrapper, so the worker image can stand in for a vendor's.

parameters:
  appliance_image: {type: string, default: bootstrapper-worker}
  port: {type: number, default: 2022}
  image: {type: string, default: bootstrapper-worker}
  flavor: {type: string, default: worker}
  network: {type: string, default: private}
  address:
    type: string
    default: ''
    description: Where workers reach the appliance, if not at its first address.

conditions:
  direct: {equals: [{get_param: address}, '']}

resources:
  appliance:
    type: OS::Nova::Server
    properties:
      image: {get_param: appliance_image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}}]
      config_drive: true
      user_data_format: RAW
      user_data:
        str_replace:
          template: |
            #!/bin/sh
            exec bootstrapper practice --listen 0.0.0.0 --port PORT
          params: {PORT: {get_param: port}}

  # It has no payload, so the job generates one. The stack deletes it, after the job.
  password:
    type: OS::Barbican::Secret

  bootstrap:
    type: Bootstrapper::Job
    depends_on: appliance
    properties:
      job: {get_file: ../jobs/practice.yaml}
      # A server that is replaced or rebuilt is a new appliance, with its factory password and a new host key.
      generation: {list_join: [' ', [{get_resource: appliance}, {get_param: appliance_image}]]}
      # The stack deletes the appliance too, so nothing needs to be withdrawn from it.
      actions: [CREATE, UPDATE]
      input_values:
        address: {if: [direct, {get_attr: [appliance, first_address]}, {get_param: address}]}
        port: {get_param: port}
      secrets:
        admin: {get_resource: password}
      timeout: 600
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}}]

outputs:
  hostname: {value: {get_attr: [bootstrap, outputs, hostname]}}
  password: {description: The password's href in Barbican., value: {get_resource: password}}
