heat_template_version: 2018-08-31

description: >
  Bootstrapper::PortableJob configures an appliance from a short-lived worker, with stock resource
  types only. It runs a job's CREATE and UPDATE steps.

parameters:
  job:
    type: string
    description: The job file's text, usually from get_file.
    # The worker refuses a secret input too, but by then it is in user-data. This looks under `inputs`.
    constraints:
      - allowed_pattern: '(?!(?:.*\n)*?inputs:(?:.*\n(?=[\s#]))*?[^#\n]*\bsecret: +["'']?(?i:true|yes|on|1)\b)(?s:.*)'
        description: >-
          Heat would store a secret input in clear, and put it in user-data;
          put it in Barbican, and declare it under the job's 'secrets'. See "Passwords" in the Heat guide.
  input_values:
    type: json
    default: {}
    description: The job's inputs.
  drivers:
    type: json
    default: {}
    description: The text of each driver.yaml that the job brings, by name.
  credential:
    type: string
    hidden: true
    default: ''
    description: What `bootstrapper grant JOB` printed.
  actions:
    type: comma_delimited_list
    default: []
    description: The actions that run the job; by default those that its steps name.
    constraints:
      - allowed_values: [CREATE, UPDATE, create, update]
        description: Bootstrapper::PortableJob can run CREATE and UPDATE only.
  rerun:
    type: string
    default: ''
    description: Any new value runs the job again.
  image:
    type: string
    default: bootstrapper-worker
  flavor:
    type: string
  volume_size:
    type: number
    default: 0
    description: For a flavor with no disk, the size in GB of the volume to boot from. 1 is enough.
    constraints:
      - range: {min: 0}
  networks:
    type: json
    default: [{allocate_network: auto}]
  timeout:
    type: number
    default: 600
    description: Seconds for each run. It replaces the job's.
    constraints:
      - range: {min: 1, max: 43000}

resources:
  # Outlives the runs. Workers keep in it the previous inputs, captures and host keys.
  memory:
    type: OS::Heat::WaitConditionHandle
    properties:
      signal_transport: HEAT_SIGNAL

  # A run needs a handle that has had no signal. Only replacing a group replaces a handle, and a
  # group is replaced when its index_var changes. This one also cannot occur in the job's text.
  run:
    type: OS::Heat::ResourceGroup
    properties:
      count: 1
      index_var:
        digest:
          - sha256
          - list_join:
              - ' '
              - [{get_param: job}, {get_param: input_values}, {get_param: drivers}, {get_param: rerun}]
      resource_def:
        type: run.yaml
        properties:
          image: {get_param: image}
          flavor: {get_param: flavor}
          volume_size: {get_param: volume_size}
          networks: {get_param: networks}
          timeout: {get_param: timeout}
          order:
            portable: 1
            job: {get_param: job}
            input_values: {get_param: input_values}
            drivers: {get_param: drivers}
            actions: {get_param: actions}
            timeout: {get_param: timeout}
            credential: {get_param: credential}
            memory: {get_attr: [memory, signal]}
            memory_arn:
              list_join:
                - ''
                - - 'arn:openstack:heat::'
                  - {get_param: 'OS::project_id'}
                  - ':stacks/'
                  - {get_param: 'OS::stack_name'}
                  - /
                  - {get_param: 'OS::stack_id'}
                  - /resources/memory

outputs:
  outputs:
    description: The outputs of the last run that succeeded.
    value: {get_attr: [run, resource.0.result, outputs]}
  withheld:
    description: Why each output that would give a secret away is null.
    value: {get_attr: [run, resource.0.result, withheld]}
  run:
    description: The id of the last run.
    value: {get_attr: [run, resource.0.result, run]}
  reason:
    description: Why the last run failed; empty if it did not.
    value: {get_attr: [run, resource.0.result, reason]}
  steps:
    description: The name, appliance and status of each step of the last run.
    value: {get_attr: [run, resource.0.result, steps]}
