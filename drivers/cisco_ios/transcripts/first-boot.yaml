version: 1
source: documentation
description: The setup dialog of IOS XE 17 at the console, then a banner over SSH, under a revert timer.
job: ../../../templates/jobs/cisco-ios.yaml
inputs: {console: 192.0.2.9, console_port: 7001, address: 192.0.2.1, banner: "% Authorised use only.\nedge2#"}
connections:
  - dialog:
      - reply: "         --- System Configuration Dialog ---\n"
        ask: "Would you like to enter the initial configuration dialog? [yes/no]: "
      - send: "no"
        reply: "The enable secret is a password used to protect\naccess to privileged EXEC and configuration modes."
        ask: "  Enter enable secret: "
      - {send: <secret:enable>, echo: false, ask: "  Confirm enable secret: "}
      - send: <secret:enable>
        echo: false
        reply: |
          [0] Go to the IOS command prompt without saving this config.
          [1] Return back to the setup without saving this config.
          [2] Save this configuration to nvram and exit.
        ask: "Enter your selection [2]: "
      - {send: "2", reply: "Building configuration...\n[OK]\n\nPress RETURN to get started!\n\n", prompt: ""}
      - {send: "", prompt: Router>}
      - {send: enable, ask: "Password: "}
      - {send: <secret:enable>, prompt: Router#}
      - terminal length 0
      - terminal width 0
      - &version {send: show version, reply: "Cisco IOS XE Software, Version 17.09.04a"}
      - {send: show archive, reply: " Archive feature not enabled"}
      - {send: configure terminal, reply: "Enter configuration commands, one per line.  End with CNTL/Z.", prompt: Router(config)#}
      - {send: hostname edge1, prompt: edge1(config)#}
      - ip domain name example.net
      - username admin privilege 15 secret 0 <secret:admin>
      - {send: interface GigabitEthernet1, prompt: edge1(config-if)#}
      - ip address 192.0.2.1 255.255.255.0
      - no shutdown
      - {send: line vty 0 4, prompt: edge1(config-line)#}
      - login local
      - transport input ssh
      - {send: archive, prompt: edge1(config-archive)#}
      - path bootflash:archive
      - send: crypto key generate rsa modulus 2048
        reply: |
          The name for the keys will be: edge1.example.net

          % The key modulus size is 2048 bits
          % Generating 2048 bit RSA keys, keys will be non-exportable...
          [OK] (elapsed time was 1 seconds)
        prompt: edge1(config)#
      - {send: exit, prompt: edge1#}
      - {send: exit, reply: "edge1 con0 is now available\n\nPress RETURN to get started.\n", then: silence}
  - password: <secret:admin>
    dialog:
      - prompt: edge1#
      - terminal length 0
      - terminal width 0
      - *version
      - send: show running-config
        reply: |
          hostname edge1
          end
      - send: show archive
        reply: "The maximum archive configurations allowed is 10.\nThe next archive file will be named bootflash:archive-<timestamp>-0"
      - send: configure terminal revert timer 2
        reply: "Rollback Confirmed Change: Backing up current running config to bootflash:archive-0"
        prompt: edge1(config)#
      - {send: banner motd ^, reply: "Enter TEXT message.  End with the character '^'.", prompt: ""}
      - "% Authorised use only."
      - edge2#
      - {send: ^, prompt: edge1(config)#}
      - {send: exit, prompt: edge1#}
  - dialog:
      - {reply: "% Authorised use only.\nedge2#\n", prompt: edge1#}
      - terminal length 0
      - terminal width 0
      - *version
      - configure confirm
      - send: show running-config
        reply: |
          Building configuration...
          version 17.9
          hostname edge1
          banner motd ^C
          % Authorised use only.
          edge2#
          ^C
          end
      - {send: write memory, reply: "Building configuration...\n[OK]"}
  - dialog: [prompt: edge1#, terminal length 0, terminal width 0, *version]
result: {status: SUCCESS, steps: [done, done, done]}
