heat_template_version: 2018-08-31

description: An FRR router that exists already gets a BGP session for as long as this stack does.

parameters:
  address: {type: string}
  port: {type: number, default: 22}
  password_secret:
    type: string
    description: The name of the Barbican secret that holds the password of the router's user netops.
  image: {type: string, default: bootstrapper-worker}
  flavor: {type: string, default: worker}
  network: {type: string, default: private}

resources:
  bootstrap:
    type: Bootstrapper::Job
    properties:
      job: {get_file: ../jobs/edge-router.yaml}
      input_values:
        address: {get_param: address}
        port: {get_param: port}
      secrets:
        admin: {list_join: ['', ['barbican:', {get_param: password_secret}]]}
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}}]

outputs:
  release: {value: {get_attr: [bootstrap, outputs, release]}}
