version: 1
secrets:
  admin: file:old-password
appliances:
  router:
    driver: practice
    host: 127.0.0.1
    port: 2022
    username: admin
    password: "{{ secrets.admin }}"
steps:
  - config: hostname edge1
