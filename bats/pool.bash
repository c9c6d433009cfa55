# Helpers for tests of a treehouse pool. TREEHOUSE names a real treehouse to use instead of the stand-in.
# shellcheck disable=SC2154  # variables are shared with helpers/crew

use_treehouse() {
  ln -sf "${TREEHOUSE:-$REPO/tests/support/treehouse.mjs}" "$SCRATCH/bin/treehouse"
  export TREEHOUSE_NO_UPDATE_CHECK=1
}

# pool FILTER: that value of each slot, as a JSON array.
pool() { jq -c "[.worktrees[] | $1]" "$HOME"/.treehouse/*/treehouse-state.json; }
pool_is() { [[ $(pool "$1") == "$2" ]]; }

# link_pool: the pool is on another disk, behind a link.
link_pool() { mkdir "$SCRATCH/big" && ln -s "$SCRATCH/big" "$HOME/.treehouse"; }
