deployment:
  replicas: 1
  nodeSelector:
    pool: edge
image:
  repository: example/proxy
  tag: "1.20"
hosts:
  - proxy.example.com
admin:
  password: ""
# Version 1 had this on.
accessLog: false
ports:
  web:
    number: 8080
