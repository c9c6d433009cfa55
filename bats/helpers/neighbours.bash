# Other people's programs. HERDR and NO_MISTAKES name real ones by absolute path; stand-ins serve otherwise.
# shellcheck disable=SC2154  # variables are shared with helpers/crew

# use_neighbour NAME PATH: a real program runs without a network, since it would look for updates.
use_neighbour() {
  local user=--map-current-user
  ((EUID)) || user=
  if [[ -z $2 ]]; then
    ln -s "$REPO/tests/support/$1.mjs" "$SCRATCH/bin/$1"
  else
    printf '#!/bin/sh\nexec unshare %s --net "%s" "$@"\n' "$user" "$2" >"$SCRATCH/bin/$1"
    chmod +x "$SCRATCH/bin/$1"
  fi
}

# use_herdr: starts the server of session `crew`, whose panes run a bash that reads only ~/.bashrc.
use_herdr() {
  use_neighbour herdr "${HERDR:-}"
  # shellcheck disable=SC2016
  printf '#!/bin/sh\nexec bash --noprofile --rcfile "$HOME/.bashrc" "$@"\n' >"$SCRATCH/bin/shell"
  chmod +x "$SCRATCH/bin/shell"
  echo "PATH='$PATH'" >"$HOME/.bashrc"
  export HERDR_SESSION=crew
  SOCKET=$HOME/.config/herdr/sessions/crew/herdr.sock
  start_herdr
}

start_herdr() {
  SHELL=$SCRATCH/bin/shell setsid herdr server --session crew >>"$SCRATCH/herdr.log" 2>&1 3>&- &
  HERDR_SERVER=$!
  disown
  eventually ask_herdr session.snapshot
}

stop_herdr() {
  kill "$HERDR_SERVER"
  eventually is_gone "$HERDR_SERVER"
}

# ask_herdr METHOD [PARAMS]: prints the result.
ask_herdr() { "$REPO/tests/support/herdr.mjs" call "$SOCKET" "$@"; }
herdr_tabs() { ask_herdr session.snapshot | jq -r '[.snapshot.tabs[].label] | join(" ")'; }
herdr_screen() { ask_herdr pane.read "{\"pane_id\":\"$1\",\"source\":\"recent\",\"lines\":200}" | jq -r .read.text; }
herdr_shows() { herdr_screen "$1" | grep -q -- "$2"; }
herdr_enter() { ask_herdr pane.send_input "$(jq -nc --arg id "$1" --arg text "$2" '{pane_id: $id, $text, keys: ["enter"]}')"; }

# use_no_mistakes: gives the project a gate. A real one's reviewer waits for $SCRATCH/review, and then has a question.
use_no_mistakes() {
  use_neighbour no-mistakes "${NO_MISTAKES:-}"
  cat >"$SCRATCH/reviewer" <<SCRIPT
#!/bin/sh
cat >/dev/null
until [ -e '$SCRATCH/review' ]; do sleep 0.1; done
[ ! -s '$SCRATCH/review' ] || cp '$SCRATCH/review' fixed.txt
echo '{"type":"result","subtype":"success","is_error":false,"result":"ok","structured_output":{"findings":[{"id":"f1",\
"severity":"warning","file":"a","line":1,"description":"Is this meant?","action":"ask-user"}],"summary":"a question",\
"risk_level":"low","risk_rationale":"none","risk_scope":"source-or-external"}}'
SCRIPT
  printf '#!/bin/sh\nexec env -0\n' >"$SCRATCH/login-shell"
  chmod +x "$SCRATCH/reviewer" "$SCRATCH/login-shell"
  # Its daemon adds the machine's own directories to PATH, so the agent has to be named in full.
  mkdir "$HOME/.no-mistakes"
  printf 'agent: claude\nagent_path_override:\n  claude: %s\n' "$SCRATCH/reviewer" >"$HOME/.no-mistakes/config.yaml"
  # The first keeps it from asking the machine's service manager for a daemon.
  export NM_TEST_START_DAEMON=1 NO_MISTAKES_TELEMETRY=0 NO_MISTAKES_NO_UPDATE_CHECK=1
  git clone -q --bare "$PROJECT" "$SCRATCH/origin.git"
  git -C "$PROJECT" remote add -f origin "$SCRATCH/origin.git"
  git -C "$PROJECT" remote set-head origin main
  (cd "$PROJECT" && SHELL=$SCRATCH/login-shell no-mistakes init >/dev/null 3>&-)
}
