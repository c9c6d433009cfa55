#!/usr/bin/env bats
# How an open sweep shows in the rest of the product. tests/pr-sweep tests the sweep itself.
load helpers/crew

PULL=https://github.localhost/acme/app/pull/7

digest() { printf %s "$1" | sha256sum | cut -d' ' -f1; }

# open_sweep ID: imports the record of a sweep that has just begun, and sets ROOT.
open_sweep() {
  local head snapshot
  ROOT=$(cd "$(worktree "$1")" && pwd -P)
  head=$(git -C "$ROOT" rev-parse HEAD)
  snapshot=$(jq -nc --arg url "$PULL" --arg oid "$head" '{repository: "acme/app", ref: "main", oid: $oid} as $tip | {
    pullRequest: {id: "PR_7", number: 7, url: $url, host: "github.localhost", base: $tip, head: ($tip + {ref: "topic"})},
    conversationComments: [], reviews: [], reviewThreads: []}')
  jq --arg root "$ROOT" --arg id "$(digest "$ROOT")" --arg print "$(digest "$snapshot")" --arg oid "$head" '{
    version: 2, workflow: "pi-pr-comment-sweep", worktree: {id: $id, root: $root}, epoch: 1, runId: "r", phase: "triage",
    authority: (.pullRequest + {headFetchSource: "", target: {branch: "topic", remote: "origin", ref: "topic",
      repository: "acme/app", host: "github.localhost", fetchSource: "", remoteOid: $oid}}),
    original: {head: $oid, lease: $oid},
    feedback: {generation: 1, fingerprint: $print, contentFingerprint: $print, snapshot: .},
    ledger: null, ownedPaths: [], publicationHead: null, projection: null, approved: false,
    attempts: {push: {state: "none", head: null}, resolutions: [], finalize: {state: "none", checks: []}}
  }' <<<"$snapshot" >"$SCRATCH/pi-pr.json"
  fm-pr-sweep import --task "$1" "$SCRATCH/pi-pr.json" >/dev/null
}

@test "status shows the phase of an open sweep" {
  spawn a
  field_is a .pr_sweep null
  open_sweep a
  fm-control a status | grep -qxF "pr sweep     triage: fm-pr-sweep route -C $ROOT"
  field_is a .pr_sweep.phase triage
  field_is a .pr_sweep.pull_request "$PULL"
  echo '{' >"$PROJECT/.git/fm/pr-sweep/$(digest "$ROOT")/state.json"
  field_is a .pr_sweep.phase damaged
}

@test "after a relaunch by hand, the successor is told how to resume an open sweep" {
  spawn a
  fm-control a relaunch --note 'no sweep yet'
  run ! grep -q fm-pr-sweep "$FM_HOME/data/a/brief.md"
  open_sweep a
  fm-control a relaunch --note 'carry on'
  told a | tr -d '\n' | grep "carry on.*fm-pr-sweep route -C $ROOT"
}

@test "after an automatic recovery, the successor is told how to resume an open sweep" {
  spawn a
  open_sweep a
  kill -KILL "$(worker_pid a)"
  fm-task-inbox send a 'run: echo done >result.txt'
  watch
  eventually disposition_is a recovered
  told a | tr -d '\n' | grep "automatic.*fm-pr-sweep route -C $ROOT"
  field_is a .pr_sweep.phase triage
}
