#!/usr/bin/env bash
fm_control_backend_state_verified() { [[ $1 != cmux ]]; }
