kind: AplVersion
metadata:
  name: versions
spec:
  specVersion: 68
