#!/usr/bin/env bash
# Usage: copy-checkout.sh CHECKOUT COPY
# Copies FirstMate's scripts as it ships them: without our shims, and without the checkout's tasks and projects.
set -euo pipefail
mkdir -p "$2"
cp -R "$1/bin" "$2/bin"
"$(dirname "$0")/../bin/fm-custody" uninstall "$2" >/dev/null
