# Each server of the stack "web" is a BGP neighbour of an FRR router for as long as it is in the group.
#
#   bootstrapper watch heat.yaml &
#   openstack stack create -t group.yaml -e hooks.env.yaml web
version: 1
name: web

source:
  heat:
    stack: web
    resource: server
    # zaqar: web-events     # with -e zaqar.env.yaml

job: neighbour.yaml
inputs:
  router: 192.0.2.1
  name: "{{ member.name }}"
  address: "{{ member.address }}"

workers:
  on: local                 # or openstack, with image, flavor and network
