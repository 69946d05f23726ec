version: 1
source: recorded
job: |
  # An FRR router gets a BGP session. DELETE takes the session away again.
  #
  #   export ROUTER_PASSWORD=...
  #   bootstrapper run edge-router.yaml -i address=192.0.2.1
  version: 1
  name: edge-router
  timeout: 10m

  inputs:
    address: {type: string, identity: true}
    port: {type: number, default: 22}
    asn: {type: number, default: 65000}
    peers:
      type: list
      items: {address: string, asn: number}
      default:
        - {address: 198.51.100.1, asn: 65001}

  secrets:
    admin: env:ROUTER_PASSWORD

  appliances:
    router:
      driver: frr
      host: "{{ inputs.address }}"
      port: "{{ inputs.port }}"
      username: netops
      password: "{{ secrets.admin }}"

  steps:
    - name: base
      config: router bgp {{ inputs.asn }}
    - name: old peers
      for_each: "{{ previous.peers | map(attribute='address') | difference(inputs.peers | map(attribute='address')) }}"
      actions: [UPDATE]
      config: |
        router bgp {{ inputs.asn }}
         no neighbor {{ item }}
    - name: peers
      config: |
        router bgp {{ inputs.asn }}
        {% for peer in inputs.peers %}
         neighbor {{ peer.address }} remote-as {{ peer.asn }}
        {% endfor %}
    - run: show version
      capture: {release: 'FRRouting (\S+)'}
    - name: remove BGP
      actions: [DELETE]
      config: no router bgp {{ inputs.asn }}
      unless: {run: show running-config, expect: "{{ 'router bgp' not in reply.text }}"}
    - save: true
      actions: [CREATE, UPDATE, DELETE]

  outputs:
    release: "{{ captured.release }}"
inputs:
  address: 127.0.0.1
  port: 2222
  asn: 65000
  peers:
    - address: 198.51.100.1
      asn: 65001
action: CREATE
read_back: true
connections:
  - password: <secret:admin>
    dialog:
      - read:
          - "Linux vm 7.3.0-fc-v793 #1 SMP PREEMPT_DYNAMIC Tue Jan  1 00:00:00 UTC 1980 x86_64\r\n"
          - "\r\n"
          - "The programs included with the Debian GNU/Linux system are free software;\r\n"
          - "the exact distribution terms for each program are described in the\r\n"
          - "individual files in /usr/share/doc/*/copyright.\r\n"
          - "\r\n"
          - "Debian GNU/Linux comes with ABSOLUTELY NO WARRANTY, to the extent\r\n"
          - "permitted by applicable law.\r\n"
          - "\r\n"
          - "The programs included with the Debian GNU/Linux system are free software;\r\n"
          - "the exact distribution terms for each program are described in the\r\n"
          - "individual files in /usr/share/doc/*/copyright.\r\n"
          - "\r\n"
          - "Debian GNU/Linux comes with ABSOLUTELY NO WARRANTY, to the extent\r\n"
          - "permitted by applicable law.\r\n"
          - "\r\n"
          - "Hello, this is FRRouting (version 8.4.4).\r\n"
          - "Copyright 1996-2005 Kunihiro Ishiguro, et al.\r\n"
          - "\r\n"
          - "vm# "
      - write: "\n"
        read:
          - "\r\n"
          - "vm# "
      - write: "terminal length 0\n"
        read:
          - "terminal length 0\r\n"
          - "vm# "
      - write: "\n"
        read:
          - "\r\n"
          - "vm# "
      - write: "show version\n"
        read:
          - "show version\r\n"
          - "FRRouting 8.4.4 (vm) on Linux(7.3.0-fc-v793).\r\n"
          - "Copyright 1996-2005 Kunihiro Ishiguro, et al.\r\n"
          - "configured with:\r\n"
          - "    '--build=x86_64-linux-gnu' '--prefix=/usr' '--includedir=${prefix}/include' '--mandir=${prefix}/share/man' '--infodir=${prefix}/share/info' '--sysconfdir=/etc' '--localstatedir=/var' '--disable-option-checking' '--disable-silent-rules' '--libdir=${prefix}/lib/x86_64-linux-gnu' '--libexecdir=${prefix}/lib/x86_64-linux-gnu' '--disable-maintainer-mode' '--localstatedir=/var/run/frr' '--sbindir=/usr/lib/frr' '--sysconfdir=/etc/frr' '--with-vtysh-pager=/usr/bin/pager' '--libdir=/usr/lib/x86_64-linux-gnu/frr' '--with-moduledir=/usr/lib/x86_64-linux-gnu/frr/modules' '--disable-dependency-tracking' '--enable-rpki' '--disable-scripting' '--disable-pim6d' '--with-libpam' '--enable-doc' '--enable-doc-html' '--enable-snmp' '--enable-fpm' '--disable-protobuf' '--disable-zeromq' '--enable-ospfapi' '--enable-bgp-vnc' '--enable-multipath=256' '--enable-user=frr' '--enable-group=frr' '--enable-vty-group=frrvty' '--enable-configfile-mask=0640' '--enable-logfile-mask=0640' 'build_alias=x86_64-linux-gnu' 'PYTHON=python3'\r\n"
          - "vm# "
      - write: "configure terminal\n"
        read:
          - "configure terminal\r\n"
          - "vm(config)# "
      - write: "router bgp 65000\n"
        read:
          - "router bgp 65000\r\n"
          - "vm(config-router)# "
      - write: "end\n"
        read:
          - "end\r\n"
          - "vm# "
      - write: "configure terminal\n"
        read:
          - "configure terminal\r\n"
          - "vm(config)# "
      - write: "router bgp 65000\n"
        read:
          - "router bgp 65000\r\n"
          - "vm(config-router)# "
      - write: "neighbor 198.51.100.1 remote-as 65001\n"
        read:
          - "neighbor 198.51.100.1 remote-as 65001\r\n"
          - "vm(config-router)# "
      - write: "\n"
        read:
          - "\r\n"
          - "vm(config-router)# "
      - write: "end\n"
        read:
          - "end\r\n"
          - "vm# "
      - write: "show version\n"
        read:
          - "show version\r\n"
          - "FRRouting 8.4.4 (vm) on Linux(7.3.0-fc-v793).\r\n"
          - "Copyright 1996-2005 Kunihiro Ishiguro, et al.\r\n"
          - "configured with:\r\n"
          - "    '--build=x86_64-linux-gnu' '--prefix=/usr' '--includedir=${prefix}/include' '--mandir=${prefix}/share/man' '--infodir=${prefix}/share/info' '--sysconfdir=/etc' '--localstatedir=/var' '--disable-option-checking' '--disable-silent-rules' '--libdir=${prefix}/lib/x86_64-linux-gnu' '--libexecdir=${prefix}/lib/x86_64-linux-gnu' '--disable-maintainer-mode' '--localstatedir=/var/run/frr' '--sbindir=/usr/lib/frr' '--sysconfdir=/etc/frr' '--with-vtysh-pager=/usr/bin/pager' '--libdir=/usr/lib/x86_64-linux-gnu/frr' '--with-moduledir=/usr/lib/x86_64-linux-gnu/frr/modules' '--disable-dependency-tracking' '--enable-rpki' '--disable-scripting' '--disable-pim6d' '--with-libpam' '--enable-doc' '--enable-doc-html' '--enable-snmp' '--enable-fpm' '--disable-protobuf' '--disable-zeromq' '--enable-ospfapi' '--enable-bgp-vnc' '--enable-multipath=256' '--enable-user=frr' '--enable-group=frr' '--enable-vty-group=frrvty' '--enable-configfile-mask=0640' '--enable-logfile-mask=0640' 'build_alias=x86_64-linux-gnu' 'PYTHON=python3'\r\n"
          - "vm# "
      - write: "show running-config\n"
        read:
          - "show running-config\r\n"
          - "Building configuration...\r\n"
          - "\r\n"
          - "Current configuration:\r\n"
          - "!\r\n"
          - "frr version 8.4.4\r\n"
          - "frr defaults traditional\r\n"
          - "hostname lab\r\n"
          - "no ip forwarding\r\n"
          - "no ipv6 forwarding\r\n"
          - "hostname vm\r\n"
          - "service integrated-vtysh-config\r\n"
          - "!\r\n"
          - "password made-up-5feceb66ffc86f38d952786c\r\n"
          - "enable password made-up-6b86b273ff34fce19d6b804e\r\n"
          - "!\r\n"
          - "router bgp 65000\r\n"
          - " neighbor 198.51.100.1 remote-as 65001\r\n"
          - "exit\r\n"
          - "!\r\n"
          - "end\r\n"
          - "vm# "
      - write: "write memory\n"
        read:
          - "write memory\r\n"
          - "Note: this version of vtysh never writes vtysh.conf\r\n"
          - "\r\n"
          - "Warning: attempting direct configuration write without watchfrr.\r\n"
          - "File permissions and ownership may be incorrect, or write may fail.\r\n"
          - "\r\n"
          - "Building Configuration...\r\n"
          - "% Warning: can't chown configuration file /etc/frr/frr.conf: Operation not permitted\r\n"
          - "Integrated configuration saved to /etc/frr/frr.conf\r\n"
          - "vm# "
      - write: "show running-config\n"
        read:
          - "show running-config\r\n"
          - "Building configuration...\r\n"
          - "\r\n"
          - "Current configuration:\r\n"
          - "!\r\n"
          - "frr version 8.4.4\r\n"
          - "frr defaults traditional\r\n"
          - "hostname lab\r\n"
          - "no ip forwarding\r\n"
          - "no ipv6 forwarding\r\n"
          - "hostname vm\r\n"
          - "service integrated-vtysh-config\r\n"
          - "!\r\n"
          - "password made-up-5feceb66ffc86f38d952786c\r\n"
          - "enable password made-up-6b86b273ff34fce19d6b804e\r\n"
          - "!\r\n"
          - "router bgp 65000\r\n"
          - " neighbor 198.51.100.1 remote-as 65001\r\n"
          - "exit\r\n"
          - "!\r\n"
          - "end\r\n"
          - "vm# "
result:
  status: SUCCESS
  steps:
    - done
    - done
    - done
    - done
  outputs:
    release: 8.4.4
