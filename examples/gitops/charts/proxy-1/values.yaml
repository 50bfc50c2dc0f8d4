replicas: 1
image: example/proxy
imageTag: "1.20"
host: proxy.example.com
adminPassword: ""
accessLog: true
nodeSelector:
  pool: edge
ports:
  web:
    number: 8080
