#!/usr/bin/env bash
# needs.sh demo|test: installs the programs that it lacks where that needs no prompt, and otherwise says how.
set -euo pipefail

# Each is program:package, as Debian names it.
needs=(git:git tmux:tmux)
if [[ $1 == test ]]; then
  if [[ $(uname) != Linux ]]; then
    echo 'The tests need Linux, for /proc and its namespaces. Nothing was started. "make demo" works here.' >&2
    exit 1
  fi
  needs+=(
    chromium:chromium crontab:cron fish:fish gh:gh ip:iproute2 jq:jq lsof:lsof ps:procps /usr/bin/python3:python3
    shellcheck:shellcheck ssh:openssh-client sshd:openssh-server systemd-analyze:systemd zsh:zsh
  )
fi

missing=()
for need in "${needs[@]}"; do
  PATH=$PATH:/usr/sbin command -v "${need%%:*}" >/dev/null || missing+=("${need#*:}")
done
((${#missing[@]})) || exit 0

if command -v apt-get >/dev/null; then
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo -n "${as_root[@]}")
  if "${as_root[@]}" true 2>/dev/null; then
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq
    exec "${as_root[@]}" apt-get install -y -qq "${missing[@]}"
  fi
  remedy="run: sudo apt-get install ${missing[*]}"
elif command -v brew >/dev/null; then
  exec brew install "${missing[@]}"
else
  remedy="install these with your package manager: ${missing[*]}"
fi
echo "make $1 lacks some programs. First $remedy" >&2
exit 1
