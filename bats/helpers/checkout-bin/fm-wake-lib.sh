#!/usr/bin/env bash
STATE=${FM_STATE_OVERRIDE:-$FM_HOME/state}
FM_WAKE_QUEUE=$STATE/.wake-queue
fm_wake_signal_seen_current() { :; }
fm_wake_append() { printf '%s\t%s\t%s\t%s\t%s\n' "$EPOCHSECONDS" "$RANDOM" "$@" >>"$FM_WAKE_QUEUE"; }
