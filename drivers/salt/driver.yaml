version: 1
kind: http
description: The minions' keys on a Salt master, by salt-api
evidence: {kind: real, detail: "Salt 3008: a master, salt-api with rest_cherrypy, and minions"}

transports:
  https: {port: 8000}
  http: {port: 8000}

auth:
  login:
    method: POST
    path: /login
    json: {username: <username>, password: <password>, eauth: <options.eauth>}
  token: return[0].token
  headers: {X-Auth-Token: <token>}
  logout: {method: POST, path: /logout, json: {}}
