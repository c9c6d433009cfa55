#!/usr/bin/env bash
# Usage: install.sh DIRECTORY AGENT...
# Installs the pinned release of each agent's CLI into a folder of its own. What is there already is kept.
set -euo pipefail
directory=$1
shift

# Some agents need Node 24. It is the caller's if that is new enough, and otherwise conda-forge's.
provide_node() {
  local link=$directory/node/node_modules/.bin/node node
  [[ -x $link ]] && return
  node=$(node -p process.execPath)
  if (($(node -p 'parseInt(process.versions.node)') < 24)); then
    command -v micromamba >/dev/null || {
      echo 'install.sh: kimi and pi-next need Node 24, or micromamba to install it' >&2
      exit 1
    }
    micromamba create -q -y -p "$(realpath -m "$directory/node/conda")" --override-channels -c conda-forge nodejs=24
    node=../../conda/bin/node
  fi
  mkdir -p "${link%/*}" && ln -sf "$node" "$link"
}

for agent in "$@"; do
  flags=()
  case $agent in
    bun) package=bun@1.5.0 ;;
    claude) package=@anthropic-ai/claude-code@2.1.358 ;;
    codex) package=@openai/codex@0.177.4 ;;
    # Its own script would install into the real HOME. Without it, grok unpacks itself into the scratch one.
    grok) package=@xai-official/grok@1.0.41 flags=(--ignore-scripts) ;;
    kimi)
      provide_node
      package=@moonshot-ai/kimi-code@2.11.1 flags=(--ignore-scripts)
      ;;
    # No agent, but the package's tests need it, and it needs a newer Node too.
    npm)
      provide_node
      package=npm@12.2.3
      ;;
    omp)
      # One of its tests hands the task on to pi.
      "$0" "$directory" bun pi
      package=@oh-my-pi/pi-coding-agent@18.2.3 flags=(--ignore-scripts)
      ;;
    opencode) package=opencode-ai@1.19.5 ;;
    pi) package=@mariozechner/pi-coding-agent@0.73.1 ;;
    # Later releases of pi have another name, report agent_settled, and need a newer Node.
    pi-next)
      provide_node
      package=@earendil-works/pi-coding-agent@1.11.0
      ;;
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
