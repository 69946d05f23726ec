version: 1
kind: http
description: F5 BIG-IP 13.1 and later, by iControl REST.
evidence:
  kind: documentation
  detail: >-
    a fake. Login, commit, timeouts and restart were checked against f5-ansible da26e79, and the save against
    f5-ansible-bigip aad49c8. Not checked are sys/ready, the expired password, and the words of a failed commit or save

transports:
  https:

auth:
  login:
    method: POST
    path: /mgmt/shared/authn/login
    json: {username: <username>, password: <password>, loginProviderName: tmos}
  token: token.token
  headers: {X-F5-Auth-Token: <token>}
  logout: {method: DELETE, path: /mgmt/shared/authz/tokens/<token>}
  # Since 14.0 the factory's password has expired, and gets no token.
  expired:
    when: (?i)password expired
    method: PATCH
    path: /mgmt/shared/authz/users/<username>
    headers: {Authorization: Basic <basic>}
    json: {oldPassword: <password>, password: <new_password>}

ensure: {create: POST}

# Not licenseReady: a job may have come to install the licence.
ready:
  path: /mgmt/tm/sys/ready
  expect:
    - '"configReady":\s*\{\s*"description":\s*"yes"'
    - '"provisionReady":\s*\{\s*"description":\s*"yes"'

busy: [429, 503, active asynchronous task, Configuration Utility restarting]
# restjavad or the web server has stopped waiting, usually after 60 s, and the work goes on behind it.
gave_up: [502, 504, remoteSender, TimeoutException, AsyncContext timeout]
