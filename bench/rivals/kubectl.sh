#!/usr/bin/env bash
# What someone would type at night.
set -euo pipefail
key=kubectl.kubernetes.io/last-applied-configuration
found=$(kubectl get crds,configmaps --all-namespaces -o json | jq -r --arg key "$key" '
  .items[] | select((.metadata.annotations[$key] // "" | utf8bytelength) > 102400)
  | "-n \(.metadata.namespace // "default") \(.kind)/\(.metadata.name) \($key)-"')
if [ "$1" = sweep ]; then xargs -L1 kubectl annotate <<<"$found" >/dev/null; fi
wc -l <<<"$found"
