# What "specshift bootstrap" seeds an empty folder with, and what a repo's own values are layered over.
versions:
  specVersion: 72
cluster:
  name: default
apps:
  specshift:
    enabled: true
    namespace: specshift
    # Values of the specshift chart. "none" needs no image; set "job" or "operator" once you have built one.
    _rawValues:
      mode: none
