#!/usr/bin/env bash
# Compares the public packages with their baselines. With "record", it writes
# additions into the baselines; it never accepts a break.
set -euo pipefail
cd "$(dirname "$0")/../.."
GOBIN=$PWD/.tools/bin go -C tools/apidiff install tool
apidiff() { GOFLAGS=-trimpath .tools/bin/apidiff "$@"; }

status=0
for package in retry idempotency idempotency/storetest job handler handlertest handlerotel s3payload; do
  baseline=tools/apidiff/${package##*/}.api
  if [[ ! -e $baseline && ${1:-} == record ]]; then
    apidiff -w "$baseline" "./$package"
  elif [[ ! -e $baseline ]]; then
    printf '%s has no baseline; to promise it for good, run "%s record"\n' "$package" "$0" >&2
    status=1
    continue
  fi
  broken=$(apidiff -incompatible "$baseline" "./$package")
  changes=$(apidiff "$baseline" "./$package")
  if [[ -n $broken ]]; then
    printf '%s breaks programs written against the baseline:\n%s\n' "$package" "$broken" >&2
    status=1
  elif [[ -n $changes && ${1:-} == record ]]; then
    apidiff -w "$baseline" "./$package"
  elif [[ -n $changes ]]; then
    printf '%s has grown; to promise this for good, run "%s record":\n%s\n' "$package" "$0" "$changes" >&2
    status=1
  fi
done
exit $status
