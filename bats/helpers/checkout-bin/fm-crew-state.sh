#!/usr/bin/env bash
echo 'state: unknown · source: none · stand-in'
