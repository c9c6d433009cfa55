#!/usr/bin/env bash
# A stand-in for FirstMate's backends: every one of them is a tmux window.
fm_backend_agent_state() {
  local command
  command=$(tmux list-panes -t "$2" -F '#{pane_current_command}' 2>/dev/null) || command=none
  case $command in none) printf missing ;; bash | sh) printf dead ;; *) printf alive ;; esac
}
fm_backend_composer_state() { printf empty; }
fm_backend_send_text_submit() { tmux send-keys -t "$2" -l "$3" \; send-keys -t "$2" Enter; }
