heat_template_version: 2018-08-31

description: >
  A scaling group whose members join and leave HAProxy's pool and a Salt master by themselves.
  HAProxy, the master and its backup, if it has one, exist already.

parameters:
  image:
    type: string
    description: The members' image, with OpenSSH, sudo and salt-minion. A new one starts a rolling update.
  flavor: {type: string}
  network: {type: string, default: private}
  security_groups:
    type: comma_delimited_list
    default: []
    description: They must let workers reach SSH, and HAProxy the service.
  key_name: {type: string, description: The Nova key pair that workers log in with.}
  user_data: {type: string, default: '', description: It holds no secret. A change starts a rolling update.}
  min_size: {type: number, default: 2}
  max_size: {type: number, default: 20}
  cooldown: {type: number, default: 60}

  balancer: {type: string, description: The address of HAProxy's runtime API.}
  master: {type: string, description: The address of the Salt master and of salt-api.}
  master_ca: {type: string, default: '', description: The private CA of salt-api's certificate.}
  backup_master:
    type: string
    default: ''
    description: The address of a master that minions fail over to. It has the first's key pair, port and login.
  backup_master_ca: {type: string, default: '', description: If it is not master_ca.}
  job_inputs:
    type: json
    default: {}
    description: Other inputs of jobs/group-member.yaml, such as backend, port and username.
  ssh_key_secret: {type: string, description: The name of the Barbican secret with the key pair's private key.}
  master_password_secret: {type: string, description: The name of the one with salt-api's password.}
  worker_image: {type: string, default: bootstrapper-worker}
  worker_flavor: {type: string, default: worker}

resources:
  group:
    type: OS::Heat::AutoScalingGroup
    properties:
      # With a desired_capacity, an update of the group would undo what the alarms have done.
      min_size: {get_param: min_size}
      max_size: {get_param: max_size}
      rolling_updates: {max_batch_size: 1}
      resource:
        # A rolling update changes a nested stack in place, and Heat takes a server's ports away before
        # it replaces it. A ResourceGroup with a new index_var is replaced whole: the new member joins,
        # and then the old one leaves.
        type: OS::Heat::ResourceGroup
        properties:
          count: 1
          index_var:
            digest:
              - sha256
              - list_join:
                  - ' '
                  - - {get_param: image}
                    - {get_param: flavor}
                    - {get_param: network}
                    - {get_param: key_name}
                    - {get_param: user_data}
          resource_def:
            type: group-member.yaml
            properties:
              prefix: {get_param: OS::stack_name}
              image: {get_param: image}
              flavor: {get_param: flavor}
              network: {get_param: network}
              security_groups: {get_param: security_groups}
              key_name: {get_param: key_name}
              user_data: {get_param: user_data}
              job_inputs:
                map_merge:
                  - balancer: {get_param: balancer}
                    master: {get_param: master}
                    master_ca: {get_param: master_ca}
                    backup_master: {get_param: backup_master}
                    backup_master_ca: {get_param: backup_master_ca}
                  - {get_param: job_inputs}
              job_secrets:
                ssh_key: {list_join: ['', ['barbican:', {get_param: ssh_key_secret}]]}
                master_password: {list_join: ['', ['barbican:', {get_param: master_password_secret}]]}
              worker_image: {get_param: worker_image}
              worker_flavor: {get_param: worker_flavor}

  scale_out:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: group}
      adjustment_type: change_in_capacity
      scaling_adjustment: 1
      cooldown: {get_param: cooldown}

  scale_in:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: group}
      adjustment_type: change_in_capacity
      scaling_adjustment: -1
      cooldown: {get_param: cooldown}

outputs:
  scale_out_url:
    description: A POST to it adds a member. It is signed, so whoever has it can scale the group.
    value: {get_attr: [scale_out, alarm_url]}
  scale_in_url:
    description: A POST to it removes the oldest member.
    value: {get_attr: [scale_in, alarm_url]}
