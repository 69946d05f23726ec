version: 1
description: FRRouting, through vtysh as a login shell, or through one daemon's telnet VTY
evidence: {kind: real, detail: "FRR 8.4, over OpenSSH 9.2 and telnet, also with --tcli"}

transports:
  ssh: {}
  # zebra's port; bgpd's is 2605. A VTY drops every byte outside ASCII without a word, and has no Ctrl-V.
  telnet: {port: 2601, unsendable: '[^ -~]|\?'}
  # These may lead to a VTY too.
  console: {unsendable: '\?'}
  command: {unsendable: '\?'}

# A question mark brings up help and is left out of the line, except after Ctrl-V.
literal_next: {key: "\x16", before: '\?'}
# A daemon takes the rest of a longer line for a second command.
longest_line: 4000
# "| " starts a filter of the output, and several spaces become one.
values: {refuse: '\| |(?<=\S) {2,}(?=\S)'}

modes:
  view:
    prompt: '(?P<name>\w[\w.@:/-]*)>'
  enable:
    prompt: '(?P<name>\w[\w.@:/-]*)#'
    from: view
    enter: enable
    leave: disable
  configure:
    prompt: '(?P<name>\w[\w.@:/-]*)\(config[^()]*\)#'
    from: enable
    enter: configure terminal
    leave: end
mode: enable

reads: '^sh(ow?)? '
setup: terminal length 0
ready: {command: show version, expect: FRRouting}

errors:
  - '^%(?! ?(Warning|The "terminal length"|Changes will be|New range will|configuration will be saved|.* is deprecated|Configuration committed|No configuration changes|Commit complete))'
  - &closed '^Warning: (closing connection to|connecting to .*failed)'
  - &stopped '^\w+ is not running'
busy: '(?i)^%? ?(VTY )?configuration is locked'
logs: '\d{4}[/-]\d\d[/-]\d\d \d\d:\d\d:\d\d(\.\d+)? (\[\w+\] |\w+: )'

# Over SSH the account is the host's, which vtysh cannot change.
set_password:
  lines: password <new_password>
  transports: telnet

# Each daemon may write a file of its own, so one "saved" says nothing of the others.
save:
  command: write memory
  expect: '(?i)configuration saved to|^\[OK\]'
  notices:
    - '(?i)^(integrated )?configuration saved to|^\[OK\]$|^Building Configuration'
    - '^Note: this version of vtysh never writes'
    - '^Warning: attempting direct configuration write|^File permissions and ownership may be'
    - "^% Warning: can't ch(mod|own) configuration file"

config:
  mode: configure
  as_file: true
  unsendable: '\| '
  # A "%" says little here: many errors have none, and some notices have one.
  refusals:
    - '^% (\[\w+\] )?(Unknown (command|action)|Ambiguous command|Command incomplete|Configuration failed)'
    - '^% (\[\w+\] )?(Malformed|Invalid|Inconsistent|Failed to edit)'
    - '^BGP is already running'
    - *closed
    - *stopped
  notices:
    - "^The route-map '.*' does not exist\\.$"
    - '^This command is deprecated|^Please, use ".*" on an interface instead|^% ".*" is deprecated'
    - 'to take effect|^Please be aware that|^% (Changes will be|New range will|configuration will be saved)'
    - '^Static Route to \S+ not installed currently|^No Path to RP address specified'
    - '^WARN: Enabled PIM SM|^% Echo mode works correctly|^BGP .*debugging is (on|off|already enabled)'
  restarted: '^Warning: (closing connection|connecting) to \w+'
  show: show running-config
  show_inside: do show running-config
  # vtysh keeps these to itself. A daemon's own VTY does take them.
  session_only:
    ssh: &vtysh '(no )?(hostname|domainname)( (?!dynamic$)\S+)?|(no )?(service integrated-vtysh-config|terminal paginate.*)|username \S+ nopassword'
    console: *vtysh
    command: *vtysh
  implied: ' seq \d+'

  # A daemon that was started with --tcli keeps most lines in a candidate. Only its own VTY can commit them.
  transaction:
    offered:
      telnet: &tcli {command: show commandtree | include exclusive, expect: configure exclusive}
      command: *tcli
      console: *tcli
    # This candidate is the session's own, so what others have pending is neither committed nor discarded.
    begin:
      - configure exclusive
      # A rollback fails if it would take the default VRF out of the datastore, where the first route puts it.
      - {command: vrf default, mode: configure, optional: true}
      - {command: exit-vrf, mode: configure, optional: true}
      - &commit {command: commit, mode: configure, expect: committed successfully|No configuration changes}
    mode: configure
    commit: *commit
    undo: {command: end, mode: configure}
    timer:
      commit: {<<: *commit, command: commit confirmed <minutes>}
      # Just after a rollback, it commits the lines anew.
      confirm: {<<: *commit, expect: Commit complete|committed successfully}
      same_session: true
    ends_with_session: true
    reserved: '^(commit|discard)\b'
    # Such as `hostname`, an interface's address, and nearly all of BGP.
    partial: true
    pipeline: false
  # vtysh passes these to such a daemon, and says nothing of the commit that they need.
  verify: '(ip|ipv6) route (?!.* table )\S+|route-map \S+|(((ip|ipv6) prefix|(ipv6 )?access)-list|description|router (rip|ripng))\b.*'

  ensure:
    # Each is shown only where it is not the default, which depends on other lines.
    unseen: 'neighbor \S+ (activate|send-community.*)'
    keys:
      '(route-map \S+) (?:permit|deny) (\d+)': '\1 \2'
      '(neighbor \S+ (?:route-map|(?:prefix|filter|distribute)-list)) \S+ (in|out)': '\1 \2'
    removals:
      '(description|neighbor \S+ description) .*': 'no \1'
    takes:
      '(neighbor (?:[\d.]+|\S*:\S*)) (?:remote-as|peer-group) \S+': '\1'
      '(neighbor \S+) (?:interface( .*)?|peer-group)': '\1'
    appended:
      - '((?:ip|ipv6) prefix-list \S+|(?:ipv6 |bgp as-path )?access-list \S+) (?:permit|deny) .*'
      - '(bgp (?:large-|ext)?community-list (?:standard |expanded )?\S+) (?:permit|deny) .*'

  # Settings whose default depends on `frr defaults`, such as BGP's timers, are left out on purpose.
  rules:
    verbatim:
      - '(hostname|domainname) \S+|frr defaults (traditional|datacenter)|ip router-id \S+'
      - '(ip|ipv6) prefix-list \S+ (seq \d+ )?(permit|deny) (any|\S+/\d+( (ge|le) \d+)?)'
      - '(ip|ipv6) prefix-list \S+ ((seq \d+ )?(permit|deny) \S+/\d+ ge \d+ le \d+|description .+)'
      - '(ipv6 )?access-list \S+ (seq \d+ )?(permit|deny) (any|\S+/\d+)'
      - 'bgp as-path access-list \S+ (seq \d+ )?(permit|deny) .+'
      - 'bgp (large-)?community-list (standard \S+|\d+) (seq \d+ )?(permit|deny) (?!65535:|0:0$)\d+:[\d:]+'
      - &route '(ip|ipv6) route \S+/\d+ (blackhole|reject|Null0|[\da-f]*[.:][\da-f.:]+)( ([2-9]|[1-9]\d+))?'
      - &protocol '(ip|ipv6) protocol \w+ route-map \S+'
      - 'route-map \S+ (permit|deny) [1-9]\d*|router bgp \d+( vrf (?!default$)\S+)?|router (ospf6?|rip|ripng)( vrf (?!default$)\S+)?'
    defaults:
      - 'line vty|interface \S+|vrf \S+|bfd|frr version \S+|(ip|ipv6) forwarding'
      - 'no ((ip|ipv6) prefix-list|(ipv6 )?access-list|route-map|bgp as-path access-list) \S+( seq \d+)?'
      - 'no (bgp (large-|ext)?community-list (standard|expanded) \S+|router bgp)'
    single:
      - 'hostname|domainname|frr defaults|ip router-id|(ip|ipv6) protocol \w+|(ip|ipv6) prefix-list \S+ description'
      - '((ip|ipv6) prefix-list|(ipv6 )?access-list|bgp as-path access-list) \S+ seq \d+'
    forms:
      'router-id (\S+)': 'ip router-id \1'
      'int (.*)': 'interface \1'
      '(router .*) vrf default': '\1'
      '(interface \S+) vrf \S+': '\1'
      '((?:ip|ipv6) route .*) vrf default( .*)?': '\1\2'
      '((?:ip|ipv6) route .*) vrf (\S+)( .*)?': ['vrf \2', '\1\3']
      '((?:ip|ipv6) route .*) null0': '\1 Null0'
      '((?:ip|ipv6) route \S+ \S+) 1': '\1'
      'ip pim rp (\S+)': &group 'ip pim rp \1 224.0.0.0/4'
    sections:
      'interface \S+( vrf \S+)?':
        verbatim:
          - 'description .+|ip address [\d./]+|ipv6 address \S+|shutdown|ip (pim|igmp)|ip ospf (passive|cost \d+)'
          - '(ip ospf|ipv6 ospf6) (area \S+|network (point-to-point|point-to-multipoint|non-broadcast))'
          - 'ipv6 ospf6 (passive|cost \d+)|(ip|ipv6) router isis \S+'
          - '(ip ospf|ipv6 ospf6) (hello-interval (?!10$)|dead-interval (?!40$)|priority (?!1$))\d+'
        defaults:
          - 'link-detect|ipv6 nd suppress-ra|no shutdown'
          - '(ip ospf|ipv6 ospf6) (hello-interval 10|priority 1|retransmit-interval 5|transmit-delay 1)'
        single:
          - 'description|bandwidth'
          - '(ip ospf|ipv6 ospf6) (area|cost|network|priority|(hello|dead|retransmit)-interval|transmit-delay)'
        forms:
          'ip pim sm': ip pim
          'ipv6 ospf (.*)': 'ipv6 ospf6 \1'
          '((?:ip ospf|ipv6 ospf6) area) (\d{1,3})': '\1 0.0.0.\2'
          '((?:ip ospf|ipv6 ospf6) area) 0\.0\.0\.(\d+)': '\1 \2'
        sections: {link-params: {}}
      'vrf \S+':
        verbatim: ['vni \d+', *route, *protocol]
        single: vni
        forms: {'ip pim rp (\S+)': *group}
      'route-map .*':
        verbatim:
          - 'description .+|call \S+|on-match (next|goto \d+)|set (local-preference|weight|metric|tag) [1-9]\d*'
          - 'match ((ip|ipv6) (address|next-hop) prefix-list|as-path|community|interface|tag) \S+'
          - 'set as-path prepend [\d ]+|set community (?!65535:|0:0)\d+:\d+( additive)?|set ip next-hop [\d.]+'
        single:
          - 'description|call|set (local-preference|weight|metric|tag|as-path prepend|community|ip next-hop)'
          - 'match ((ip|ipv6) (address|next-hop) prefix-list|as-path|community|interface|tag)'
      'router bgp( .*)?':
        verbatim:
          - 'bgp (router-id|cluster-id) \d+\.[\d.]+|bgp (graceful-restart|bestpath as-path multipath-relax)'
          - 'bgp listen range \S+ peer-group \S+|neighbor \S+ (peer-group|description .+|shutdown|password \S+)'
          - 'neighbor \S+ (interface (v6only )?)?(remote-as (\d+|internal|external)|peer-group \S+)'
          - 'neighbor \S+ (update-source \S+|passive|bfd)'
        defaults:
          - 'bgp (default ipv4-unicast|client-to-client reflection|fast-external-failover)'
          - 'address-family (ipv[46] (unicast|multicast|labeled-unicast|vpn|flowspec)|l2vpn evpn)'
          - 'no neighbor \S+'
        single:
          - 'bgp (router-id|cluster-id)'
          - 'neighbor \S+ ((interface )?remote-as|description|password|update-source)'
        forms:
          'address-family (ipv[46])( uni?c?a?s?)?': 'address-family \1 unicast'
          'neighbor (\S+) ((?:remote-as|peer-group) \S+)': 'neighbor \1 interface \2'
          'neighbor (\S+) interface ((?:remote-as|peer-group) \S+)': 'neighbor \1 interface v6only \2'
          '(?:network|aggregate-address|redistribute|maximum-paths|distance|table-map|bgp dampening)\b.*':
            &ipv4 [address-family ipv4 unicast, '\g<0>']
          'neighbor \S+ (?:activate|route-|(?:prefix|filter|distribute)-list|next-hop-self|soft-rec|send-community|default-orig|allowas-in|maximum-prefix|remove-private|as-override|weight|addpath|attribute-unch|unsuppress|advertise-map).*': *ipv4
        membership: 'neighbor (\S+) (?:interface (?:v6only )?)?peer-group (\S+)'
        sections:
          'address-family (ipv[46] (unicast|multicast|labeled-unicast|vpn|flowspec)|l2vpn evpn)':
            verbatim:
              - 'network \S+/\d+( route-map \S+)?|aggregate-address \S+/\d+( as-set)?( summary-only)?'
              - 'redistribute (connected|static|kernel|ospf6?|rip|ripng|isis)( route-map \S+)?|advertise-all-vni'
              - 'neighbor \S+ ((route-map|prefix-list|filter-list) \S+ (in|out)|soft-reconfiguration inbound)'
              - 'neighbor \S+ (next-hop-self|route-reflector-client|default-originate|maximum-prefix \d+)'
            single: 'network \S+|redistribute (connected|static|kernel|rip|ripng|isis)|neighbor \S+ maximum-prefix'
            # Old files have these lines without indentation, and a member's group among them.
            forms:
              'neighbor \S+ (activate|send-community.*|route-server-client|next-hop-self .*|allowas-in.*)': '\g<0>'
              'neighbor \S+ peer-group \S+': [.., '\g<0>']
            sections: {'vni \d+': {}}
      'router ospf( .*)?':
        verbatim: 'ospf router-id \S+|network \S+/\d+ area \S+|passive-interface default|redistribute [a-z]+'
        single: 'ospf router-id'
        forms:
          'router-id (\S+)': 'ospf router-id \1'
          'passive-interface (?!default$)(\S+)': [/, 'interface \1', ip ospf passive]
          '(network \S+ area) (\d{1,3})': '\1 0.0.0.\2'
          '(network \S+ area) 0\.0\.0\.(\d+)': '\1 \2'
      'router ospf6( .*)?':
        verbatim: 'ospf6 router-id \S+|redistribute [a-z]+'
        single: 'ospf6 router-id'
        forms:
          'interface (\S+) area (\S+)': [/, 'interface \1', 'ipv6 ospf6 area \2']
      'router .*|line vty|nexthop-group \S+|pbr-map .*|rpki': {}
      'key chain \S+': {sections: {'key \d+': {}}}
      'bfd': {sections: {'(peer|profile) .*': {}}}
      'mpls ldp': {sections: {'address-family .*': {sections: {'interface \S+': {}}}}}
