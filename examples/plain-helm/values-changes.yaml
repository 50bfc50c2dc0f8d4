# The whole tree is one Helm values file.
layout:
  versionFile: values.yaml
  versionPath: specVersion
  files:
    - file: values.yaml
      path: ''

changes:
  - version: 2
    relocations:
      - image: image.repository
      - imageTag: image.tag
  - version: 3
    defaults:
      - image.pullPolicy: IfNotPresent
    relocations:
      - ingress.host: ingress.hosts
    mutations:
      - ingress.hosts: list .prev
    deletions:
      - legacyMetrics
