heat_template_version: 2018-08-31

description: A scaling group of stock resources, for `bootstrapper watch`. Launch it with -e hooks.env.yaml.

parameters:
  image: {type: string}
  flavor: {type: string}
  network: {type: string, default: private}
  size: {type: number, default: 2}

resources:
  group:
    type: OS::Heat::AutoScalingGroup
    properties:
      min_size: 0
      max_size: 20
      desired_capacity: {get_param: size}
      resource:
        # Heat fires these hooks only while a resource's own stack is created or deleted, so a member is a stack.
        type: member.yaml
        properties:
          image: {get_param: image}
          flavor: {get_param: flavor}
          network: {get_param: network}

  grow:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: group}
      adjustment_type: change_in_capacity
      scaling_adjustment: 1

  shrink:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: group}
      adjustment_type: change_in_capacity
      scaling_adjustment: -1

outputs:
  grow_url: {value: {get_attr: [grow, signal_url]}}
  shrink_url: {value: {get_attr: [shrink, signal_url]}}
