#!/bin/sh
# Prints what each place in this repo deploys. It needs helm, helmfile and sops.
set -eu
chart=charts/proxy-$SPECSHIFT_SPEC_VERSION

helm template staging "$chart" -f base/proxy.yaml -f envs/staging/proxy.yaml
secrets=$(sops decrypt envs/prod/proxy.secrets.yaml)
echo "$secrets" | helm template prod "$chart" -f base/proxy.yaml -f envs/prod/proxy.yaml -f -

# The "inline" chart stands in for Flux and Argo CD: it prints the values that they would hand to Helm.
helm template charts/inline --set-file manifests=clusters/east/releases.yaml | helm template east "$chart" -f -
helm template charts/inline --set-file manifests=apps/west.yaml | helm template west "$chart" -f -

helmfile template --skip-deps --quiet
