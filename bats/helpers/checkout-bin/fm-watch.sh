#!/usr/bin/env bash
# A stand-in for FirstMate's watcher: it runs the registered checks, and ends when one prints.
cd "$FM_HOME/state" || exit
while sleep "$FM_CHECK_INTERVAL"; do
  for check in *.check.sh; do
    sha256sum --status -c "${check%.sh}-trust" 2>/dev/null || continue
    said=$(bash "$check")
    [[ -z $said ]] || exec echo "check: $check: $said"
  done
done
