version: 1
cases:
  a default, a mask and a password are not missing:
    before: &unshown |
      config system admin
          edit ops
              set password plain
              set trusthost1 192.0.2.0/24
              set force-password-change disable
          next
      end
    then_shown: |
      config system admin
          edit "ops"
              set trusthost1 192.0.2.0 255.255.255.0
              set vdom "root"
              set password ENC cipher
          next
      end
    declared: *unshown
  a policy goes with the UUID that it was given:
    before: |
      config firewall policy
          edit 1
              set name web
              set nat disable
          next
      end
    then_shown: |
      config firewall policy
          edit 1
              set name "web"
              set uuid 00000000-0000-0000-0000-000000000001
          next
      end
    sent: |
      config firewall policy
       delete 1
      end
  a port gets its own settings back:
    shown: |
      config system interface
          edit "port2"
              set allowaccess ping
          next
      end
    before: |
      config system interface
          edit port2
              set allowaccess ping ssh
              set alias inside
          next
      end
    sent: |
      config system interface
       edit "port2"
        set allowaccess ping
       next
      end
      config system interface
       edit "port2"
        unset alias
       next
      end
