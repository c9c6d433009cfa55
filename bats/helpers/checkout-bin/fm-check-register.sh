#!/usr/bin/env bash
cd "${FM_STATE_OVERRIDE:-$FM_HOME/state}" && sha256sum "$1.check.sh" >"$1.check-trust"
