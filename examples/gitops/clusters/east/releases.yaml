apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  name: example
spec:
  url: https://charts.example.com
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: east
spec:
  interval: 10m
  chart:
    spec:
      chart: proxy
      version: 1.0.0
      sourceRef: { kind: HelmRepository, name: example }
  values:
    replicas: 3
    host: east.example.com # also in the CDN's settings
---
# Another chart, whose "replicas" stays where it is.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: cache
spec:
  interval: 10m
  chart:
    spec:
      chart: cache
      version: 1.0.0
      sourceRef: { kind: HelmRepository, name: example }
  values:
    replicas: 2
