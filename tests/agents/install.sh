#!/usr/bin/env bash
# Usage: install.sh DIRECTORY AGENT...
# Installs the pinned release of each agent's CLI into a folder of its own. What is there already is kept.
set -euo pipefail
directory=$1
shift

for agent in "$@"; do
  flags=()
  case $agent in
    bun) package=bun@1.5.0 ;;
    claude) package=@anthropic-ai/claude-code@2.1.358 ;;
    codex) package=@openai/codex@0.177.4 ;;
    # Its own script would install into the real HOME. Without it, grok unpacks itself into the scratch one.
    grok) package=@xai-official/grok@1.0.41 flags=(--ignore-scripts) ;;
    kimi)
      "$0" "$directory" node
      package=@moonshot-ai/kimi-code@2.11.1 flags=(--ignore-scripts)
      ;;
    # For kimi.
    node) package=node@24 ;;
    omp)
      # One of its tests hands the task on to pi.
      "$0" "$directory" bun pi
      package=@oh-my-pi/pi-coding-agent@18.2.3 flags=(--ignore-scripts)
      ;;
    opencode) package=opencode-ai@1.19.5 ;;
    pi) package=@mariozechner/pi-coding-agent@0.73.1 ;;
    # Later releases of pi have another name, report agent_settled, and need a newer Node.
    pi-next) package=@earendil-works/pi-coding-agent@1.11.0 flags=(node@22) ;;
    *)
      echo "install.sh: no agent is called '$agent'" >&2
      exit 2
      ;;
  esac
  [[ $(cat "$directory/$agent/installed" 2>/dev/null) == "$package" ]] && continue
  mkdir -p "$directory/$agent"
  npm install --prefix "$directory/$agent" --no-audit --no-fund --no-package-lock --loglevel=error "${flags[@]}" "$package"
  echo "$package" >"$directory/$agent/installed"
done
