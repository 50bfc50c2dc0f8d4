apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: west
spec:
  project: default
  destination:
    name: west
    namespace: proxy
  sources:
    - repoURL: https://charts.example.com
      chart: proxy
      targetRevision: 1.0.0
      helm:
        values: |
          # The canary gets each image first.
          imageTag: "1.21"
          host: west.example.com
    - repoURL: https://charts.example.com
      chart: cache
      targetRevision: 1.0.0
      helm:
        values: |
          replicas: 2
