version: 1
source: recorded
job: |
  version: 1
  secrets: {vty: env:VTY_PASSWORD, enable: env:ENABLE_PASSWORD}
  appliances:
    bgpd:
      driver: frr
      transport: telnet
      host: 127.0.0.1
      port: 2605
      password: "{{ secrets.vty }}"
      enable_password: "{{ secrets.enable }}"
  steps:
    - config: router bgp 5
    - save: true
inputs: {}
action: CREATE
connections:
  - dialog:
      - read:
          - "\r\n"
          - "Hello, this is FRRouting (version 8.4.4).\r\n"
          - "Copyright 1996-2005 Kunihiro Ishiguro, et al.\r\n"
          - "\r\n"
          - "\r\n"
          - "User Access Verification\r\n"
          - "\r\n"
          - "Password: "
      - write: "<secret:vty>\n"
        read:
          - "\r\n"
          - "lab> "
      - write: "\n"
        read:
          - "\r\n"
          - "lab> "
      - write: "enable\n"
        read:
          - "enable\r\n"
          - "Password: "
      - write: "<secret:enable>\n"
        read:
          - "\r\n"
          - "lab# "
      - write: "terminal length 0\n"
        read:
          - "terminal length 0\r\n"
          - "lab# "
      - write: "show version\n"
        read:
          - "show version\r\n"
          - "FRRouting 8.4.4 (lab) on Linux(7.3.0-fc-v793).\r\n"
          - "Copyright 1996-2005 Kunihiro Ishiguro, et al.\r\n"
          - "configured with:\r\n"
          - "    '--build=x86_64-linux-gnu' '--prefix=/usr' '--includedir=${prefix}/include' '--mandir=${prefix}/share/man' '--infodir=${prefix}/share/info' '--sysconfdir=/etc' '--localstatedir=/var' '--disable-option-checking' '--disable-silent-rules' '--libdir=${prefix}/lib/x86_64-linux-gnu' '--libexecdir=${prefix}/lib/x86_64-linux-gnu' '--disable-maintainer-mode' '--localstatedir=/var/run/frr' '--sbindir=/usr/lib/frr' '--sysconfdir=/etc/frr' '--with-vtysh-pager=/usr/bin/pager' '--libdir=/usr/lib/x86_64-linux-gnu/frr' '--with-moduledir=/usr/lib/x86_64-linux-gnu/frr/modules' '--disable-dependency-tracking' '--enable-rpki' '--disable-scripting' '--disable-pim6d' '--with-libpam' '--enable-doc' '--enable-doc-html' '--enable-snmp' '--enable-fpm' '--disable-protobuf' '--disable-zeromq' '--enable-ospfapi' '--enable-bgp-vnc' '--enable-multipath=256' '--enable-user=frr' '--enable-group=frr' '--enable-vty-group=frrvty' '--enable-configfile-mask=0640' '--enable-logfile-mask=0640' 'build_alias=x86_64-linux-gnu' 'PYTHON=python3'\r\n"
          - "lab# "
      - write: "configure terminal\n"
        read:
          - "configure terminal\r\n"
          - "lab(config)# "
      - write: "router bgp 5\n"
        read:
          - "router bgp 5\r\n"
          - "BGP is already running; AS is 65000\r\n"
          - "lab(config)# "
result:
  error: rejected
  steps:
    - failed
    - not_run
