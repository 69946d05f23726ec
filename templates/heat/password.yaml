heat_template_version: 2018-08-31

description: >
  Gives a job a password from a hidden parameter, through a Barbican secret that the stack owns.
  For an OS::Heat::RandomString, the payload is {get_attr: [NAME, value]}.

parameters:
  address: {type: string}
  port: {type: number, default: 22}
  password: {type: string, hidden: true, description: The password of the router's user netops.}
  image: {type: string, default: bootstrapper-worker}
  flavor: {type: string, default: worker}
  network: {type: string, default: private}

resources:
  # Heat stores this resource's properties, and shows them in its events. The job's have only the href.
  secret:
    type: OS::Barbican::Secret
    properties:
      payload: {get_param: password}

  bootstrap:
    type: Bootstrapper::Job
    properties:
      job: {get_file: ../jobs/edge-router.yaml}
      input_values:
        address: {get_param: address}
        port: {get_param: port}
      secrets:
        admin: {get_resource: secret}
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}}]
