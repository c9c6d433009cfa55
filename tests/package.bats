#!/usr/bin/env bats
# Installs the last commit outside the checkout, as users do. It needs the npm registry, so `make test` leaves it out.

load ../bats/helpers/crew

teardown() { [[ -z ${SCRATCH:-} ]] || crew_teardown; }

setup() {
  cd "$BATS_TEST_TMPDIR" || exit
  git clone -q "$REPO" source
}

use_npm_12() {
  PATH=$AGENTS_DIR/npm/node_modules/.bin:$AGENTS_DIR/node/node_modules/.bin:$PATH
  [[ $(npm --version) == 12.* ]]
}

from_tarball() { npm_config_prefix=$PWD/prefix make -C source install; }
from_git() { npm install --global --prefix "$PWD/prefix" --no-audit --no-fund --allow-git=all "git+file://$PWD/source"; }

recovers_without_source() {
  rm -rf source
  [[ -f prefix/lib/node_modules/fm-custody/schemas/task-status.json ]]
  for program in prefix/bin/*; do "$program" --help >/dev/null; done
  run -0 prefix/bin/fm-custody demo
  [[ ${lines[-1]} == recovered ]]
}

@test "the demo passes after make install, which packs a tarball" {
  from_tarball
  recovers_without_source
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
  from_git
  recovers_without_source
}

@test "make install works on npm 12" {
  use_npm_12
  from_tarball
  recovers_without_source
}

@test "a Git URL works on npm 12" {
  use_npm_12
  from_git
  recovers_without_source
}
