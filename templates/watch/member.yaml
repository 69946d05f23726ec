heat_template_version: 2018-08-31

description: One member of group.yaml.

parameters:
  image: {type: string}
  flavor: {type: string}
  network: {type: string}

resources:
  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}}]
