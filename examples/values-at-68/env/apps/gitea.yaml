kind: AplApp
metadata:
  name: gitea
spec:
  # Holds every team's code.
  enabled: true
