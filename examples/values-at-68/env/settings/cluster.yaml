kind: AplCluster
metadata:
  name: cluster
spec:
  name: example
  defaultStorageClass: standard
