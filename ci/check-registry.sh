#!/usr/bin/env bash
# Versions are consecutive, every function exists, the stamps agree, and what main has released is unchanged.
set -euo pipefail
cd "$(dirname "$0")/.."

if git rev-parse --quiet --verify origin/main >/dev/null 2>&1; then set -- --base origin/main; fi
node dist/cli.js lint "$@"
