heat_template_version: 2018-08-31

description: One worker's share of a fleet.

parameters:
  index: {type: string}
  shares: {type: json}
  job_text: {type: string}
  password: {type: string}
  image: {type: string}
  flavor: {type: string}
  network: {type: string}

resources:
  job:
    type: Bootstrapper::Job
    properties:
      job: {get_param: job_text}
      each: {get_param: [shares, {get_param: index}]}
      parallel: 20
      secrets: {admin: {get_param: password}}
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}}]

outputs:
  rows:
    value: {get_attr: [job, rows]}
