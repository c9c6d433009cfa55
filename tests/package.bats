#!/usr/bin/env bats
# Installs the last commit outside the checkout, as users do. It needs the npm registry, so `make test` leaves it out.

bats_require_minimum_version 1.5.0

setup() {
  REPO=$(cd "$BATS_TEST_DIRNAME/.." && pwd)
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

@test "the demo passes from a Git URL" {
  installs_and_recovers "git+file://$PWD/source"
}
