heat_template_version: 2018-08-31

description: |
  Configures a fleet of routers, with one worker for each share of it.
  A row that is added gets CREATE, one that is taken away DELETE, and one that changes UPDATE.

parameters:
  shares:
    type: json
    description: >
      A list of shares. Each is a list of up to 200 rows, such as {address: 192.0.2.1, asn: 65010}.
      Keep a row in its share: to Heat, a row that moves is one that leaves and another that joins.
  password:
    type: string
    description: The routers' password in Barbican, as an href, an id or barbican:NAME.
  image: {type: string, default: bootstrapper-worker}
  flavor: {type: string, default: worker}
  network: {type: string, default: private}

resources:
  workers:
    type: OS::Heat::ResourceGroup
    properties:
      count:
        yaql: {expression: $.data.len(), data: {repeat: {for_each: {<share>: {get_param: shares}}, template: 1}}}
      resource_def:
        type: fleet/share.yaml
        properties:
          index: "%index%"
          shares: {get_param: shares}
          job_text: {get_file: ../jobs/edge-router.yaml}
          password: {get_param: password}
          image: {get_param: image}
          flavor: {get_param: flavor}
          network: {get_param: network}

outputs:
  rows:
    description: The result of each row.
    value: {list_concat: {get_attr: [workers, rows]}}
