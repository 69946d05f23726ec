version: 1
source: documentation
description: Two routers from their factory login. Each is given the key that the other has made.
job: ../../../templates/jobs/mikrotik-pair.yaml
inputs: {hub: 192.0.2.1, branch: 192.0.2.2}
connections:
  - {host: 192.0.2.1, fails: refused}
  - host: 192.0.2.1
    username: admin+ct511w4098h
    password: ""
    dialog:
      - &licence {reply: "  MikroTik RouterOS 7.16 (c) 1999-2024       https://www.mikrotik.com/", ask: "Do you want to see the software license? [Y/n]: "}
      - &change {send: n, reply: Change your password, ask: "new password> "}
      - {send: <secret:hub>, echo: false, ask: "repeat new password> "}
      - {send: <secret:hub>, echo: false, reply: Password changed, prompt: "[admin@MikroTik] > "}
      - &ready {send: /system resource print, reply: "                   uptime: 1m2s\n                  version: 7.16 (stable)"}
      # The old prompt is drawn once more before safe mode is taken.
      - &take {write: "\x18", read: "\r[admin@MikroTik] > \r\nTaking Safe Mode session... Success!\r\n\r[admin@MikroTik] <SAFE> ", prompt: "[admin@MikroTik] <SAFE> "}
      - /
      - /interface wireguard add name=wg0 listen-port=13231
      - /ip address add interface=wg0 address=10.255.0.1/30
      - /
      - &release {write: "\x18", reply: "Releasing Safe Mode... Success!", prompt: "[admin@MikroTik] > "}
      - {send: ":put [/interface wireguard get wg0 public-key]", reply: hubhubhubhubhubhubhubhubhubhubhubhubhubhub0=}
      - *take
      - /
      - /interface wireguard peers add interface=wg0 public-key="branchbranchbranchbranchbranchbranchbranch0=" allowed-address=10.255.0.2/32
      - /
      - *release
  - {host: 192.0.2.2, fails: refused}
  - host: 192.0.2.2
    password: ""
    dialog:
      - *licence
      - *change
      - {send: <secret:branch>, echo: false, ask: "repeat new password> "}
      - {send: <secret:branch>, echo: false, reply: Password changed, prompt: "[admin@MikroTik] > "}
      - *ready
      - *take
      - /
      - /interface wireguard add name=wg0
      - /ip address add interface=wg0 address=10.255.0.2/30
      - {send: /interface wireguard peers, prompt: "[admin@MikroTik] /interface/wireguard/peers<SAFE> "}
      - add interface=wg0 public-key="hubhubhubhubhubhubhubhubhubhubhubhubhubhub0=" allowed-address=10.255.0.1/32 endpoint-address=192.0.2.1 endpoint-port=13231
      - {send: /, prompt: "[admin@MikroTik] <SAFE> "}
      - *release
      - {send: ":put [/interface wireguard get wg0 public-key]", reply: branchbranchbranchbranchbranchbranchbranch0=}
result:
  status: SUCCESS
  outputs: {hub_key: hubhubhubhubhubhubhubhubhubhubhubhubhubhub0=}
