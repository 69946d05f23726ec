heat_template_version: 2018-08-31

description: >
  An FRR router gets a BGP session, on a cloud whose Heat has no plugin. Create the stack with
  portable.env.yaml, and with the credential that this prints:
  bootstrapper grant ../jobs/edge-router-portable.yaml --secret admin=barbican:NAME

parameters:
  address: {type: string}
  port: {type: number, default: 22}
  credential: {type: string, hidden: true}
  image: {type: string, default: bootstrapper-worker}
  flavor: {type: string, default: worker}
  network: {type: string, default: private}

resources:
  bootstrap:
    type: Bootstrapper::PortableJob
    properties:
      job: {get_file: ../jobs/edge-router-portable.yaml}
      input_values:
        address: {get_param: address}
        port: {get_param: port}
      credential: {get_param: credential}
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}}]

outputs:
  release: {value: {get_attr: [bootstrap, outputs, release]}}
