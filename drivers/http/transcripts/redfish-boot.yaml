version: 1
source: {kind: recorded, detail: "the Redfish emulator of sushy-tools 2.2"}
job: |
  # A server's BMC is told, by Redfish, to boot from the network and to power on. DELETE powers it off.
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
      request:
        method: PATCH
        path: "{{ captured.system }}"
        idempotent: true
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
inputs:
  address: 127.0.0.1
  port: 40629
  fingerprint: first_seen
  username: admin
  boot_from: Pxe
action: CREATE
requests:
  - request: GET /redfish/v1/Systems
    headers:
      Authorization: Basic YWRtaW46WnE3NDU5NjM2N2I2ZWVmNw==
    status: 200
    reply_headers:
      server: Werkzeug/3.1.9 Python/3.11.7
      date: Fri, 25 Dec 2026 10:35:03 GMT
      content-type: application/json
      content-length: '625'
      connection: close
    reply: "{\n    \"@odata.type\": \"#ComputerSystemCollection.ComputerSystemCollection\",\n    \"Name\": \"Computer System Collection\",\n    \"Members@odata.count\": 1,\n    \"Members\": [\n        \n            {\n                \"@odata.id\": \"/redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094\"\n            }\n        \n    ],\n    \"@odata.context\": \"/redfish/v1/$metadata#ComputerSystemCollection.ComputerSystemCollection\",\n    \"@odata.id\": \"/redfish/v1/Systems\",\n    \"@Redfish.Copyright\": \"Copyright 2014-2016 Distributed Management Task Force, Inc. (DMTF). For the full DMTF copyright policy, see http://www.dmtf.org/about/policies/copyright.\"\n}"
  - request: GET /redfish/v1/Systems
    headers:
      Authorization: Basic YWRtaW46WnE3NDU5NjM2N2I2ZWVmNw==
    status: 200
    reply_headers:
      server: Werkzeug/3.1.9 Python/3.11.7
      date: Fri, 25 Dec 2026 10:35:03 GMT
      content-type: application/json
      content-length: '625'
      connection: close
    reply: "{\n    \"@odata.type\": \"#ComputerSystemCollection.ComputerSystemCollection\",\n    \"Name\": \"Computer System Collection\",\n    \"Members@odata.count\": 1,\n    \"Members\": [\n        \n            {\n                \"@odata.id\": \"/redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094\"\n            }\n        \n    ],\n    \"@odata.context\": \"/redfish/v1/$metadata#ComputerSystemCollection.ComputerSystemCollection\",\n    \"@odata.id\": \"/redfish/v1/Systems\",\n    \"@Redfish.Copyright\": \"Copyright 2014-2016 Distributed Management Task Force, Inc. (DMTF). For the full DMTF copyright policy, see http://www.dmtf.org/about/policies/copyright.\"\n}"
  - request: PATCH /redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094
    headers:
      Authorization: Basic YWRtaW46WnE3NDU5NjM2N2I2ZWVmNw==
      Content-Type: application/json
    body: '{"Boot": {"BootSourceOverrideEnabled": "Continuous", "BootSourceOverrideTarget": "Pxe"}}'
    status: 204
    reply_headers:
      server: Werkzeug/3.1.9 Python/3.11.7
      date: Fri, 25 Dec 2026 10:35:03 GMT
      content-type: application/json
      connection: close
  - request: GET /redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094
    headers:
      Authorization: Basic YWRtaW46WnE3NDU5NjM2N2I2ZWVmNw==
    status: 200
    reply_headers:
      server: Werkzeug/3.1.9 Python/3.11.7
      date: Fri, 25 Dec 2026 10:35:03 GMT
      content-type: application/json
      content-length: '2822'
      connection: close
    reply: "{\n    \"@odata.type\": \"#ComputerSystem.v1_13_0.ComputerSystem\",\n    \"Id\": \"27946b59-9e44-4fa7-8e91-f3527a1ef094\",\n    \"Name\": \"fake\",\n    \"UUID\": \"27946b59-9e44-4fa7-8e91-f3527a1ef094\",\n    \"Manufacturer\": \"Sushy Emulator\",\n    \"Status\": {\n        \"State\": \"Enabled\",\n        \"Health\": \"OK\",\n        \"HealthRollUp\": \"OK\"\n    },\n    \n    \"PowerState\": \"Off\",\n    \"Boot\": {\n        \"BootSourceOverrideEnabled\": \"Continuous\",\n        \"BootSourceOverrideTarget\": \"Pxe\",\n        \"BootSourceOverrideTarget@Redfish.AllowableValues\": [\n            \"Pxe\",\n            \"Cd\",\n            \"Hdd\",\n            \"UefiHttp\"\n        ],\n        \"BootSourceOverrideMode\": \"UEFI\",\n        \"UefiTargetBootSourceOverride\": \"/0x31/0x33/0x01/0x01\",\n        \"HttpBootUri\": \"None\"\n    },\n    \"ProcessorSummary\": {\n        \"Status\": {\n            \"State\": \"Enabled\",\n            \"Health\": \"OK\",\n            \"HealthRollUp\": \"OK\"\n        }\n    },\n    \"MemorySummary\": {\n        \"Status\": {\n            \"State\": \"Enabled\",\n            \"Health\": \"OK\",\n            \"HealthRollUp\": \"OK\"\n        }\n    },\n    \"Memory\": {\n        \"@odata.id\": \"/redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094/Memory\"\n    },\n    \"SecureBoot\": {\n        \"@odata.id\": \"/redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094/SecureBoot\"\n    },\n    \"Storage\": {\n        \"@odata.id\": \"/redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094/Storage\"\n    },\n    \"IndicatorLED\": \"Lit\",\n    \"EthernetInterfaces\": {\n        \"@odata.id\": \"/redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094/EthernetInterfaces\"\n    },\n    \"VirtualMedia\": {\n        \"@odata.id\": \"/redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094/VirtualMedia\"\n    },\n    \"Links\": {\n        \"Chassis\": [\n            {\n                \"@odata.id\": \"/redfish/v1/Chassis/15693887-7984-9484-3272-842188918912\"\n            }\n            ],\n        \n        \"ManagedBy\": [\n            {\n                \"@odata.id\": \"/redfish/v1/Managers/27946b59-9e44-4fa7-8e91-f3527a1ef094\"\n            }\n            ]\n        \n    },\n    \"Actions\": {\n        \"#ComputerSystem.Reset\": {\n            \"target\": \"/redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094/Actions/ComputerSystem.Reset\",\n            \"ResetType@Redfish.AllowableValues\": [\n                \"On\",\n                \"ForceOff\",\n                \"GracefulShutdown\",\n                \"GracefulRestart\",\n                \"ForceRestart\",\n                \"Nmi\",\n                \"ForceOn\"\n            ]\n        }\n    },\n    \"@odata.context\": \"/redfish/v1/$metadata#ComputerSystem.ComputerSystem\",\n    \"@odata.id\": \"/redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094\",\n    \"@Redfish.Copyright\": \"Copyright 2014-2016 Distributed Management Task Force, Inc. (DMTF). For the full DMTF copyright policy, see http://www.dmtf.org/about/policies/copyright.\"\n}"
  - request: POST /redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094/Actions/ComputerSystem.Reset
    headers:
      Authorization: Basic YWRtaW46WnE3NDU5NjM2N2I2ZWVmNw==
      Content-Type: application/json
    body: '{"ResetType": "On"}'
    status: 204
    reply_headers:
      server: Werkzeug/3.1.9 Python/3.11.7
      date: Fri, 25 Dec 2026 10:35:03 GMT
      content-type: application/json
      connection: close
  - request: GET /redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094
    headers:
      Authorization: Basic YWRtaW46WnE3NDU5NjM2N2I2ZWVmNw==
    status: 200
    reply_headers:
      server: Werkzeug/3.1.9 Python/3.11.7
      date: Fri, 25 Dec 2026 10:35:04 GMT
      content-type: application/json
      content-length: '2821'
      connection: close
    reply: "{\n    \"@odata.type\": \"#ComputerSystem.v1_13_0.ComputerSystem\",\n    \"Id\": \"27946b59-9e44-4fa7-8e91-f3527a1ef094\",\n    \"Name\": \"fake\",\n    \"UUID\": \"27946b59-9e44-4fa7-8e91-f3527a1ef094\",\n    \"Manufacturer\": \"Sushy Emulator\",\n    \"Status\": {\n        \"State\": \"Enabled\",\n        \"Health\": \"OK\",\n        \"HealthRollUp\": \"OK\"\n    },\n    \n    \"PowerState\": \"On\",\n    \"Boot\": {\n        \"BootSourceOverrideEnabled\": \"Continuous\",\n        \"BootSourceOverrideTarget\": \"Pxe\",\n        \"BootSourceOverrideTarget@Redfish.AllowableValues\": [\n            \"Pxe\",\n            \"Cd\",\n            \"Hdd\",\n            \"UefiHttp\"\n        ],\n        \"BootSourceOverrideMode\": \"UEFI\",\n        \"UefiTargetBootSourceOverride\": \"/0x31/0x33/0x01/0x01\",\n        \"HttpBootUri\": \"None\"\n    },\n    \"ProcessorSummary\": {\n        \"Status\": {\n            \"State\": \"Enabled\",\n            \"Health\": \"OK\",\n            \"HealthRollUp\": \"OK\"\n        }\n    },\n    \"MemorySummary\": {\n        \"Status\": {\n            \"State\": \"Enabled\",\n            \"Health\": \"OK\",\n            \"HealthRollUp\": \"OK\"\n        }\n    },\n    \"Memory\": {\n        \"@odata.id\": \"/redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094/Memory\"\n    },\n    \"SecureBoot\": {\n        \"@odata.id\": \"/redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094/SecureBoot\"\n    },\n    \"Storage\": {\n        \"@odata.id\": \"/redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094/Storage\"\n    },\n    \"IndicatorLED\": \"Lit\",\n    \"EthernetInterfaces\": {\n        \"@odata.id\": \"/redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094/EthernetInterfaces\"\n    },\n    \"VirtualMedia\": {\n        \"@odata.id\": \"/redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094/VirtualMedia\"\n    },\n    \"Links\": {\n        \"Chassis\": [\n            {\n                \"@odata.id\": \"/redfish/v1/Chassis/15693887-7984-9484-3272-842188918912\"\n            }\n            ],\n        \n        \"ManagedBy\": [\n            {\n                \"@odata.id\": \"/redfish/v1/Managers/27946b59-9e44-4fa7-8e91-f3527a1ef094\"\n            }\n            ]\n        \n    },\n    \"Actions\": {\n        \"#ComputerSystem.Reset\": {\n            \"target\": \"/redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094/Actions/ComputerSystem.Reset\",\n            \"ResetType@Redfish.AllowableValues\": [\n                \"On\",\n                \"ForceOff\",\n                \"GracefulShutdown\",\n                \"GracefulRestart\",\n                \"ForceRestart\",\n                \"Nmi\",\n                \"ForceOn\"\n            ]\n        }\n    },\n    \"@odata.context\": \"/redfish/v1/$metadata#ComputerSystem.ComputerSystem\",\n    \"@odata.id\": \"/redfish/v1/Systems/27946b59-9e44-4fa7-8e91-f3527a1ef094\",\n    \"@Redfish.Copyright\": \"Copyright 2014-2016 Distributed Management Task Force, Inc. (DMTF). For the full DMTF copyright policy, see http://www.dmtf.org/about/policies/copyright.\"\n}"
result:
  status: SUCCESS
  steps:
    - done
    - done
    - done
    - done
  outputs:
    uuid: 27946b59-9e44-4fa7-8e91-f3527a1ef094
