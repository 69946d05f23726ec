# A BIG-IP goes from its factory login to a client SSL profile, with a certificate and key from the store.
# Run it again after the store has a renewed pair. DELETE takes all three away.
# The f5_bigip driver is experimental: this has run on a fake only.
#
#   bootstrapper run bigip-certificate.yaml -i address=192.0.2.10 -i site=www.example.com
version: 1
name: bigip-certificate
timeout: 20m

inputs:
  address: {type: string, identity: true}
  port: {type: number, default: 443, description: 8443 if it has a single interface}
  site: {type: string, identity: true}

secrets:
  admin: {from: "vault:secret/bigip#admin", generate: true}
  certificate: {from: "vault:secret/tls/{{ inputs.site }}#certificate", type: text}
  key: {from: "vault:secret/tls/{{ inputs.site }}#key", type: text}

appliances:
  bigip:
    driver: f5_bigip
    host: "{{ inputs.address }}"
    port: "{{ inputs.port }}"
    host_key: first_seen
    username: admin
    password: "{{ secrets.admin }}"
    factory_password: admin

steps:
  - name: certificate and key
    certificate:
      name: "{{ inputs.site }}"
      certificate: "{{ secrets.certificate }}"
      key: "{{ secrets.key }}"
  - name: profile
    unless:
      request: /mgmt/tm/ltm/profile/client-ssl/~Common~{{ inputs.site }}
    request:
      method: POST
      path: /mgmt/tm/ltm/profile/client-ssl
      json:
        name: "{{ inputs.site }}"
        certKeyChain:
          - {name: default, cert: "/Common/{{ inputs.site }}.crt", key: "/Common/{{ inputs.site }}.key"}
  - name: expiry
    request: /mgmt/tm/sys/file/ssl-cert/~Common~{{ inputs.site }}.crt
    capture: {expires: "{{ reply.json.expirationString }}"}
  - name: remove the profile
    actions: [DELETE]
    request:
      method: DELETE
      path: /mgmt/tm/ltm/profile/client-ssl/~Common~{{ inputs.site }}
      accept: 404
  - name: remove the certificate
    actions: [DELETE]
    request:
      method: DELETE
      path: /mgmt/tm/sys/file/ssl-cert/~Common~{{ inputs.site }}.crt
      accept: 404
  - name: remove the key
    actions: [DELETE]
    request:
      method: DELETE
      path: /mgmt/tm/sys/file/ssl-key/~Common~{{ inputs.site }}.key
      accept: 404
  - save: true
    actions: [CREATE, UPDATE, DELETE]

outputs:
  expires: "{{ captured.expires }}"
