# job: a pre-install and pre-upgrade hook runs "migrate --cluster-only".
# operator: a Deployment keeps a git repo of values and the cluster migrated.
# none: no workload, so no image is needed.
mode: job

# No image is published. Build one from the Dockerfile.
image:
  repository: specshift
  tag: '' # Default: the chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Where the ledger is kept. Default: the release's namespace. Another one must exist already.
stateNamespace: ''

# Added to the command, such as --strict, --qps=20, or --changes and --functions for an image with your own registry.
extraArgs: []

backups:
  # Without a claim the backups end with the pod, and "specshift restore" has nothing to restore from.
  existingClaim: ''

job:
  backoffLimit: 2
  activeDeadlineSeconds: 1800

operator:
  replicas: 1
  interval: 1m
  sweepInterval: '' # Such as 6h. Default: never.
  port: 8080
  git:
    url: ''
    branch: main
    username: git
    # A Secret with the key "token".
    tokenSecret: ''
    # A Secret with the keys "ssh-privatekey" and "known_hosts".
    sshSecret: ''
  helmfile:
    # A path in the image. Default: no sync.
    path: ''
    # The rules of a separate ClusterRole: all that the helmfile's releases need, and Secrets for Helm's own records.
    rules: []

resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 512Mi

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  seccompProfile:
    type: RuntimeDefault

podAnnotations: {}
nodeSelector: {}
tolerations: []
