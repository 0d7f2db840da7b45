#!/usr/bin/env bash
# Runs the pinned SAM CLI without its telemetry and its check for updates.
set -euo pipefail
tools=$(cd "$(dirname "$0")" && pwd)
"$tools/install.sh" sam
home=$tools/../.tools/sam
echo "{\"lastVersionCheck\": $(date +%s).0}" >"$home/metadata.json"
SAM_CLI_TELEMETRY=0 __SAM_CLI_APP_DIR=$home exec "$home/bin/sam" "$@"
