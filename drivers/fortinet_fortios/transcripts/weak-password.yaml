version: 1
source: documentation
description: A first password that the policy refuses is not offered again.
job:
  version: 1
  secrets: {admin: env:ADMIN}
  appliances:
    firewall: {driver: fortinet_fortios, host: 192.0.2.1, username: admin, password: "{{ secrets.admin }}", factory_password: ""}
  steps:
    - run: get system status
connections:
  - refused
  - password: ""
    dialog:
      - {reply: You are forced to change your password. Please input a new password., ask: "New Password: "}
      - {send: <secret:admin>, ask: "Confirm Password: "}
      - send: <secret:admin>
        reply: New password doesn't conform to the password policy enforced on this device!
        ask: "New Password: "
result: {error: rejected, reason: conform to the password policy}
