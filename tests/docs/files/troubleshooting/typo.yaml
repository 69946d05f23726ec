version: 1
secrets:
  admin: file:admin-password
appliances:
  router:
    driver: practice
    host: 127.0.0.1
    port: 2022
    username: admin
    password: "{{ secrets.admin }}"
steps:
  - confg: hostname edge1
