heat_template_version: 2018-08-31

description: >
  The unit that scaling-group.yaml scales: a server and its job. It knows nothing of the group.
  The job depends on the server, so Heat runs its DELETE steps before it deletes the server.

parameters:
  # Heat would apply a change of these while the server is in the pool. It takes a new member instead.
  image: {type: string, immutable: true}
  flavor: {type: string, immutable: true}
  network: {type: string, immutable: true}
  key_name: {type: string, immutable: true}
  user_data: {type: string, immutable: true}

  prefix: {type: string}
  security_groups: {type: comma_delimited_list}
  job_inputs: {type: json}
  job_secrets: {type: json}
  worker_image: {type: string}
  worker_flavor: {type: string}

resources:
  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}}]
      security_groups: {get_param: security_groups}
      key_name: {get_param: key_name}
      user_data_format: RAW
      user_data: {get_param: user_data}

  # It has no `generation`, since a new one runs no DELETE, and an old server must leave the pool and the
  # master. The server's id is in the job's identity instead, and its image cannot change.
  membership:
    type: Bootstrapper::Job
    properties:
      job: {get_file: ../jobs/group-member.yaml}
      input_values:
        map_merge:
          - {get_param: job_inputs}
          # A later server may get this one's address, but never its id.
          - name: {list_join: ['-', [{get_param: prefix}, {get_resource: server}]]}
            address: {get_attr: [server, first_address]}
      secrets: {get_param: job_secrets}
      image: {get_param: worker_image}
      flavor: {get_param: worker_flavor}
      networks: [{network: {get_param: network}}]
