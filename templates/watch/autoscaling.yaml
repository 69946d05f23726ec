# Each instance of the Auto Scaling group "web" is a BGP neighbour of an FRR router while it is in the group.
# Experimental: this source has not run on AWS.
version: 1
name: web

source:
  autoscaling:
    group: web
    queue: web-lifecycle

job: neighbour.yaml
inputs:
  router: 192.0.2.1
  name: "{{ member.name }}"
  address: "{{ member.address }}"

reconcile:
  every: 2m
