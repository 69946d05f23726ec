# What the appliance would say to example.yaml. Correct it, or replace it by `bootstrapper driver record`.
version: 1
source: documentation
job: ../example.yaml
inputs: {address: 192.0.2.1}
connections:
  - password: <secret:admin>
    dialog:
      - {reply: Welcome, prompt: "router# "}
      - terminal length 0
      - {send: show version, reply: Version 1.0}
      - {send: configure terminal, prompt: "router(config)# "}
      - {send: hostname edge1, prompt: "edge1(config)# "}
      - {send: end, prompt: "edge1# "}
      - {send: write memory, reply: "[OK]"}
result:
  status: SUCCESS
  steps: [done, done]
