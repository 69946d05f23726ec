# Each member's server waits for `bootstrapper watch` once it is made, and before it is deleted.
resource_registry:
  resources:
    group:
      "*":
        server:
          hooks: [post-create, pre-delete]
