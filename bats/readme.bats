#!/usr/bin/env bats
load helpers/crew

@test "the README's commands work as they are written" {
  mv "$PROJECT" "$HOME/my-project"
  # `make demo` is this build's demo, and another test runs it.
  # shellcheck disable=SC2016
  sed -n '/^```sh$/,/^```$/p' "$REPO/README.md" | grep -v '^```\|^make ' |
    sed '/^fm-custody log/i fm-task-inbox wait login 1 --timeout 60 && until fm-control login status | grep -q idle; do sleep 0.1; done' >"$SCRATCH/readme.sh"
  cd "$REPO"
  run -0 env -u FM_HOME PATH="$SCRATCH/bin:/usr/bin:/bin" bash -e "$SCRATCH/readme.sh" 3>&-
  [[ $output == *'spawned login '*'1 task, none needs you'*'Retired login'* ]]
  [[ ! -e $HOME/crew/state/login.meta ]]
}

@test "the reference names every verb" {
  for program in fm-task-inbox fm-control fm-base-sync fm-pr-sweep fm-custody; do
    for verb in $("$program" --help | grep -oP '^  \K[a-z-]+(?=  )'); do
      grep "^| .$program " "$REPO/docs/reference.md" | grep -q "[ \`]$verb\`" || { echo "$program $verb is missing"; false; }
    done
  done
}

@test "every page that the docs link to exists" {
  cd "$REPO"
  for page in *.md docs/*.md; do
    while read -r target; do
      [[ -e $(dirname "$page")/$target ]] || { echo "$page links to $target"; false; }
    done < <(grep -oP '\]\(\K[^):#]+(?=[)#])' "$page")
  done
}
