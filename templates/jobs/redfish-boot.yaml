# A server's BMC is told, by Redfish, to boot from the network and to power on.
# DELETE puts its earlier boot device back, and powers it off.
#
#   export BMC_PASSWORD=...
#   bootstrapper run redfish-boot.yaml -i address=192.0.2.20 -i fingerprint=SHA256:...
version: 1
name: redfish-boot
timeout: 10m

inputs:
  address: {type: string, identity: true}
  port: {type: number, default: 443}
  fingerprint: {type: string, default: first_seen}
  username: {type: string, default: admin}
  boot_from: {type: string, default: Pxe}

secrets:
  bmc: env:BMC_PASSWORD

appliances:
  bmc:
    driver: http
    host: "{{ inputs.address }}"
    port: "{{ inputs.port }}"
    host_key: "{{ inputs.fingerprint }}"
    username: "{{ inputs.username }}"
    password: "{{ secrets.bmc }}"
    options:
      ready: /redfish/v1/Systems

steps:
  - name: find the system
    actions: [CREATE, UPDATE, DELETE]
    request: /redfish/v1/Systems
    capture: {system: "{{ reply.json.Members[0]['@odata.id'] }}"}
  - name: boot device
    ensure:
      path: "{{ captured.system }}"
      json:
        Boot: {BootSourceOverrideEnabled: Continuous, BootSourceOverrideTarget: "{{ inputs.boot_from }}"}
  - name: set the power
    actions: [CREATE, UPDATE, DELETE]
    unless:
      request: "{{ captured.system }}"
      expect: "{{ reply.json.PowerState == ('Off' if action == 'DELETE' else 'On') }}"
    request:
      method: POST
      path: "{{ captured.system }}/Actions/ComputerSystem.Reset"
      json: {ResetType: "{{ 'ForceOff' if action == 'DELETE' else 'On' }}"}
      follow: true
  - name: wait for the power
    actions: [CREATE, UPDATE, DELETE]
    request: "{{ captured.system }}"
    until: "{{ reply.json.PowerState == ('Off' if action == 'DELETE' else 'On') }}"
    timeout: 2m
    capture: {uuid: "{{ reply.json.UUID }}"}

outputs:
  uuid: "{{ captured.uuid }}"
