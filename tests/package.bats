#!/usr/bin/env bats
# Installs the last commit outside the checkout, as users do. It needs the npm registry, so `make test` leaves it out.

load ../bats/helpers/crew

teardown() { [[ -z ${SCRATCH:-} ]] || crew_teardown; }

setup() {
  cd "$BATS_TEST_TMPDIR" || exit
  git clone -q "$REPO" source
}

installs_and_recovers() {
  npm install --global --prefix "$PWD/prefix" --no-audit --no-fund "$1"
  rm -rf source
  [[ -f prefix/lib/node_modules/fm-custody/schemas/task-status.json ]]
  for program in prefix/bin/*; do "$program" --help >/dev/null; done
  run -0 prefix/bin/fm-custody demo
  [[ ${lines[-1]} == recovered ]]
}

@test "the demo passes from a packed tarball" {
  (cd source && npm pack --silent --pack-destination ..)
  installs_and_recovers ./fm-custody-*.tgz
}

@test "the library's example type-checks and runs from a packed tarball" {
  (cd source && npm pack --silent --pack-destination ..)
  rm -rf source
  mkdir consumer && cd consumer && echo '{}' >package.json
  npm install --no-audit --no-fund ../fm-custody-*.tgz
  [[ $(ls node_modules) == fm-custody ]]
  # shellcheck disable=SC2016  # the backquotes are Markdown's
  sed -n '/^```js$/,/^```$/{/^```/!p}' node_modules/fm-custody/docs/library.md >example.mjs

  # Not even Node's types are installed.
  echo 'declare const process: { argv: string[]; exitCode: number };' >process.d.ts
  check() { "$REPO/node_modules/.bin/tsc" --noEmit --strict --allowJs --checkJs --module nodenext process.d.ts "$1"; }
  check example.mjs
  sed 's/task\.harness/task.agent/' example.mjs >wrong.mjs
  run ! check wrong.mjs
  [[ $output == *"'agent' does not exist"* ]]

  FM_BIN=$PWD/node_modules/.bin crew_setup
  spawn login
  run -0 node example.mjs login
  [[ $output == "sent instruction 1 to claude in $(worktree login)" ]]
  eventually is_handled login
  run -1 node example.mjs absent
  [[ $output == 'unknown-task: '* ]]
}

@test "the demo passes from a Git URL" {
  installs_and_recovers "git+file://$PWD/source"
}
