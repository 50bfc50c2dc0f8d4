# What every environment shares.

replicas: 2
image: example/proxy
# Pinned until the cache bug is fixed.
imageTag: "1.20"

ports:
  web:
    number: 8080
    redirectTo: secure # no plain HTTP
  secure:
    number: 8443
