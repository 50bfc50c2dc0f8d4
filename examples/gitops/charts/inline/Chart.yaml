apiVersion: v2
name: inline
description: Prints the proxy's values out of a HelmRelease or an Application, for render.sh
version: 1.0.0
