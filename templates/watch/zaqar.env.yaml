# Wakes `bootstrapper watch` at once. Name the same queue under `zaqar` in the watch file.
event_sinks:
  - type: zaqar-queue
    target: web-events
    ttl: 300
