#!/bin/sh
# npm runs this before it packs the package, and when it installs from a Git URL.
set -eu
make build

# `npm install -g <Git URL>` first links the global folder to its temporary clone, then unpacks through that
# link and deletes the clone. With a directory in the link's place, the package survives.
installed=${npm_config_global_prefix:-}/lib/node_modules/fm-custody
case $PWD in
  */_cacache/tmp/git-clone*)
    if [ -z "${_PACOTE_NO_PREPARE_:-}" ] && [ -L "$installed" ] && [ "$(cd "$installed" && pwd -P)" = "$(pwd -P)" ]; then
      rm "$installed" && mkdir "$installed"
    fi
    ;;
esac
