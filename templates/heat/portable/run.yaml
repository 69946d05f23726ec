heat_template_version: 2018-08-31

description: One run of a Bootstrapper::PortableJob. It is not for use by itself.

parameters:
  order: {type: json, hidden: true}
  image: {type: string}
  flavor: {type: string}
  volume_size: {type: number}
  networks: {type: json}
  timeout: {type: number}

conditions:
  has_disk: {equals: [{get_param: volume_size}, 0]}

resources:
  handle:
    type: OS::Heat::WaitConditionHandle
    properties:
      signal_transport: CFN_SIGNAL

  # The worker signals this policy, and Heat deletes it. So it needs no right to delete servers.
  reaper:
    type: OS::Heat::ScalingPolicy
    properties:
      # By name, since the group's user-data holds this policy's URL.
      auto_scaling_group_id: worker
      adjustment_type: exact_capacity
      scaling_adjustment: 0

  # The worker has a minute beyond its timeout to boot, and to say why it failed.
  patience:
    type: OS::Heat::Value
    properties:
      type: number
      value: {yaql: {expression: int($.data) + 60, data: {get_param: timeout}}}

  worker:
    type: OS::Heat::AutoScalingGroup
    depends_on: handle
    properties:
      min_size: 0
      max_size: 1
      desired_capacity: 1
      resource:
        type: OS::Nova::Server
        properties:
          map_merge:
            - if:
                - has_disk
                - image: {get_param: image}
                - block_device_mapping_v2:
                    - image: {get_param: image}
                      volume_size: {get_param: volume_size}
                      boot_index: 0
                      delete_on_termination: true
            - flavor: {get_param: flavor}
              networks: {get_param: networks}
              config_drive: true
              tags: [bootstrapper-worker]
              metadata:
                'bootstrapper:seconds': {yaql: {expression: str(int($.data)), data: {get_attr: [patience, value]}}}
              user_data_format: RAW
              user_data:
                str_replace:
                  template: |
                    #!/bin/sh
                    timeout -s KILL %seconds% bootstrapper worker <<'ORDER'
                    %order%
                    ORDER
                    case "$0" in /var/lib/cloud/*) poweroff -f ;; esac
                  params:
                    '%seconds%': {yaql: {expression: int($.data), data: {get_attr: [patience, value]}}}
                    '%order%':
                      map_merge:
                        - {get_param: order}
                        - reaper: {get_attr: [reaper, alarm_url]}
                          result_arn:
                            list_join:
                              - ''
                              - - 'arn:openstack:heat::'
                                - {get_param: 'OS::project_id'}
                                - ':stacks/'
                                - {get_param: 'OS::stack_name'}
                                - /
                                - {get_param: 'OS::stack_id'}
                                - /resources/handle

  wait:
    type: OS::Heat::WaitCondition
    depends_on: worker
    properties:
      handle: {get_resource: handle}
      timeout: {get_attr: [patience, value]}

  signals:
    type: result.yaml
    properties:
      signals: {get_attr: [wait, data]}

outputs:
  result:
    value: {get_attr: [signals, result]}
