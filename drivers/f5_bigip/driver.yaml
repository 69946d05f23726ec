version: 1
kind: http
description: F5 BIG-IP 13.1 and later, by iControl REST.
evidence:
  kind: documentation
  detail: a fake that was written from F5's documentation and from other clients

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

# Not licenseReady: a job may have come to install the licence.
ready:
  path: /mgmt/tm/sys/ready
  expect:
    - '"configReady":\s*\{\s*"description":\s*"yes"'
    - '"provisionReady":\s*\{\s*"description":\s*"yes"'

busy: [429, 503, active asynchronous task]
error: [message, failureReason]
