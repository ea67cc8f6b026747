#!/usr/bin/env bash
# The last step of action.yml, whose inputs arrive as INPUT_* variables.
set -euo pipefail

# These choices are flags only. Dropping one in silence could widen the run or change its key.
for name in KEY KEY_NAME FROM TO KEEP ADOPT PLAINTEXT OUT PIN AT ALLOW_UNMERGED IGNORE_READERS LAST_LOCATION WORKSPACE; do
  variable=TOFUSEAL_$name flag=${name//_/-}
  if [ -n "${!variable:-}" ]; then
    echo "::error::$variable is set, but tofuseal takes this only as a flag. Remove it, and put --${flag,,} in the input flags. Nothing was changed."
    exit 2
  fi
  unset "$variable"
done

read -ra arguments <<<"$INPUT_COMMAND"
add_lines() {
  local line
  while read -r line; do
    [ -z "$line" ] || arguments+=("$line")
  done <<<"${1//$'\r'/}"
}
[ -z "$INPUT_KEY" ] || arguments+=("--key=$INPUT_KEY")
[ -z "$INPUT_TO" ] || arguments+=("--to=$INPUT_TO")
[ -z "$INPUT_JSON$INPUT_BRANCH" ] || arguments+=(--json)
add_lines "$INPUT_FLAGS"
arguments+=(--)
add_lines "$INPUT_TARGETS"

[ -z "$INPUT_BACKUP_DIR" ] || export TOFUSEAL_BACKUP_DIR=$INPUT_BACKUP_DIR
case ${arguments[0]} in
run | retire | backup | encrypt-with-fallback | re-encrypt | migrate | restore | decrypt)
  if [ -z "${TOFUSEAL_BACKUP_DIR:-}" ]; then
    echo "::error::Set backup-dir to a bucket URL: backups on the runner's disk die with the job. Nothing was changed."
    exit 2
  fi
  ;;
esac
if [ -n "$INPUT_AZURE_CLIENT_ID" ]; then
  export ARM_USE_OIDC=true ARM_USE_AZUREAD=true ARM_CLIENT_ID=$INPUT_AZURE_CLIENT_ID ARM_TENANT_ID=$INPUT_AZURE_TENANT_ID
  [ -z "$INPUT_AZURE_SUBSCRIPTION_ID" ] || export ARM_SUBSCRIPTION_ID=$INPUT_AZURE_SUBSCRIPTION_ID
fi

if [ "$INPUT_RETIRE" = true ] && [[ ${arguments[*]:0:2} != "run rotate" || -z $INPUT_BRANCH ]]; then
  echo "::error::The input retire needs the command run rotate, and pull-request-branch. Nothing was changed."
  exit 2
fi

if [ -z "$INPUT_BRANCH" ]; then
  [ -z "$INPUT_JSON" ] || exec >"$INPUT_JSON"
  exec tofuseal "${arguments[@]}"
fi

# The checkout keeps its own token in a header, which would outrank the input.
as_proposer() {
  GIT_TERMINAL_PROMPT=0 git -c "http.$(git remote get-url origin).extraheader=" -c credential.helper= \
    -c credential.helper='!f() { echo username=x-access-token; echo "password=$INPUT_TOKEN"; }; f' "$@"
}
push() { as_proposer push --quiet origin "$@"; }
pr() { GH_TOKEN=$INPUT_TOKEN gh pr "$@"; }
open_proposal() { pr list --head "$INPUT_BRANCH" --json url,isCrossRepository --jq 'map(select(.isCrossRepository | not))[0].url // empty'; }
ref=refs/heads/$INPUT_BRANCH

# A state that is fenced or rewritten with no way to propose its edits would stop the team.
missing=()
command -v jq >/dev/null || missing+=("The runner needs jq.")
push --dry-run "+HEAD:$ref" || missing+=("The token cannot push $INPUT_BRANCH: it needs contents: write.")
open_proposal >/dev/null || missing+=("gh cannot list pull requests: the runner needs gh, and the token pull-requests: write.")
if [ ${#missing[@]} != 0 ]; then
  echo "::error::${missing[*]} Nothing was changed."
  exit 2
fi

# What earlier steps left in the work tree, such as a login's credentials file, is never proposed.
dirty() { git ls-files -z --modified --others --exclude-standard | sort -zu; }
scratch=$(mktemp -d "$RUNNER_TEMP/tofuseal.XXXXXX")
report=${INPUT_JSON:-$scratch/report.json}
: >"$report"
dirty >"$scratch/before"

# The run itself makes the summary, the outputs and the annotations.
show_table() {
  [ -n "$INPUT_JSON" ] || GITHUB_STEP_SUMMARY=/dev/null GITHUB_OUTPUT=/dev/null tofuseal report -- "$report" 2>&1 | grep -v '^::' || true
}

# bash handles a signal only between commands, so tofuseal runs beside it and is told to release its locks.
tofuseal "${arguments[@]}" >"$report" &
trap 'kill $!; wait; show_table; exit 1' INT TERM
code=0
wait $! || code=$?
trap - INT TERM
show_table

# retire gets the flags and targets of the rotation, less those that only a rotation takes.
retire() {
  local word kept=()
  for word in "${arguments[@]:2}"; do
    [[ $word =~ ^--(json|junit|key|key-name|older-than|expect|against|allow-unmerged|allow-own-key|assume-tofu)(=|$) ]] || kept+=("$word")
  done
  exec tofuseal retire --yes "${kept[@]}"
}

dirty | comm -z -13 "$scratch/before" - >"$scratch/edited"
[[ $INPUT_RETIRE != true || $code != 0 || -s $scratch/edited ]] || GITHUB_OUTPUT=/dev/null retire
[ -s "$scratch/edited" ] || exit "$code"

jq --raw-output --arg job "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID" \
  --from-file "$GITHUB_ACTION_PATH/proposal.jq" <"$report" >"$scratch/proposal"
title=$(head -n 1 "$scratch/proposal")
git --literal-pathspecs add --pathspec-from-file="$scratch/edited" --pathspec-file-nul
git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
  commit --quiet --message "$title"

# The inventory is of the same states, as the proposed commit shows them. One that is too long for a description is left out.
inventory() {
  local word kept=() targets=
  for word in "${arguments[@]}"; do
    [ "$word" != -- ] || targets=true
    if [[ -n $targets || $word =~ ^--(var|var-file|backend-config|env|workspace|include|exclude|shard|from-key)= ]]; then kept+=("$word"); fi
  done
  env -u TOFUSEAL_JSON -u TOFUSEAL_JUNIT GITHUB_STEP_SUMMARY=/dev/null GITHUB_OUTPUT=/dev/null \
    tofuseal status --format=markdown "${kept[@]}" >"$scratch/inventory" 2>/dev/null || true
  if [ "$(wc -c <"$scratch/inventory")" -le 40000 ]; then cat "$scratch/inventory"; else echo "The inventory is too long to show here."; fi
}
description=(--title "$title" --body "$(tail -n +3 "$scratch/proposal" && echo && inventory)")

changes() { git diff --no-ext-diff "$1~" "$1" | git patch-id --stable; }
url=$(open_proposal)
if [ -n "$url" ] && as_proposer fetch --quiet --depth=2 origin "$ref" && [ "$(changes FETCH_HEAD)" = "$(changes HEAD)" ]; then
  : # Pushing the same edits again would dismiss their reviews.
elif [ -n "$url" ] && push "+HEAD:$ref"; then
  pr edit "$url" "${description[@]}" >/dev/null
else
  # GitHub may refuse to overwrite an old branch, and yet allow a new one of that name.
  [ -z "$(as_proposer ls-remote origin "$ref")" ] || push ":$ref" || true
  push "+HEAD:$ref"
  url=$(pr create --head "$INPUT_BRANCH" "${description[@]}")
fi
echo "pull-request=$url" >>"$GITHUB_OUTPUT"
echo "::notice::Review and merge $url"

# Waiting for this pull request is the expected end of the first run. Its merge frees no lock, and makes no manual edit.
[ "$code" = 3 ] || exit "$code"
jq --exit-status 'all(.results[]; .outcome != "waiting" or (.reason | IN("locked", "manual-edit") | not))' <"$report" >/dev/null || exit 3
