#!/usr/bin/env bash
# Runs the contract tests against the bash in the checkout that FIRSTMATE names, then against our shims in
# it, then the tests of the two side by side. It works on copies.
set -euo pipefail
FIRSTMATE=$(cd "${FIRSTMATE:?name a FirstMate checkout: make test-parity FIRSTMATE=<checkout>}" && pwd)
cd "$(dirname "$0")/.."
copies=$(mktemp -d)
trap 'rm -rf "$copies"' EXIT
for side in bash ours; do scripts/copy-checkout.sh "$FIRSTMATE" "$copies/$side"; done
bin/fm-custody install --replace "$copies/ours" >/dev/null
echo "# digest $(jq -r .digest "$copies/ours/bin/.fm-custody/accepted.json")"

status=0
run() {
  echo "# $1"
  node_modules/bats/bin/bats --tap --print-output-on-failure "${@:2}" || status=1
}
FM_BIN=$copies/bash/bin run 'the bash, except where it is known to be at fault' --filter-tags '!bash-fault' bats/contract
FM_BIN=$copies/ours/bin run 'ours' bats/contract
run 'side by side' bats/firstmate
FIRSTMATE_BESIDE=$FIRSTMATE run 'beside' bats/checkout/beside.bats
exit "$status"
