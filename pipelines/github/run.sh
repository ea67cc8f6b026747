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
[ -z "$INPUT_JSON" ] || arguments+=(--json)
add_lines "$INPUT_FLAGS"
arguments+=(--)
add_lines "$INPUT_TARGETS"

[ -z "$INPUT_BACKUP_DIR" ] || export TOFUSEAL_BACKUP_DIR=$INPUT_BACKUP_DIR
case ${arguments[0]} in
run | backup | encrypt-with-fallback | re-encrypt | migrate | restore | decrypt)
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

[ -z "$INPUT_JSON" ] || exec >"$INPUT_JSON"
[ -n "$INPUT_BRANCH" ] || exec tofuseal "${arguments[@]}"

# What earlier steps left in the work tree, such as a login's credentials file, is never proposed.
dirty() { git ls-files -z --modified --others --exclude-standard | sort -zu; }
scratch=$(mktemp -d "$RUNNER_TEMP/tofuseal.XXXXXX")
dirty >"$scratch/before"

# bash handles a signal only between commands, so tofuseal runs beside it and is told to release its locks.
tofuseal "${arguments[@]}" &
trap 'kill $!; wait; exit 1' INT TERM
code=0
wait $! || code=$?
trap - INT TERM
exec >&2

dirty | comm -z -13 "$scratch/before" - >"$scratch/edited"
[ -s "$scratch/edited" ] || exit "$code"

git --literal-pathspecs add --pathspec-from-file="$scratch/edited" --pathspec-file-nul
case $INPUT_COMMAND,$(git diff --cached | sed -n 's/^\([-+]\) *fallback {.*/\1/p') in
*migrate,*) title="Point the backend at the migrated state" ;;
*encrypt*,*+* | *rotate,*+*) title="Add the state encryption key, with a fallback" ;;
*,-*) title="Drop the state encryption fallback" ;;
*) title="Apply the edits of tofuseal $INPUT_COMMAND" ;;
esac
git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
  commit --quiet --message "$title"

# Pushing the same edits again would dismiss their reviews.
changes() { git diff --no-ext-diff "$1~" "$1" | git patch-id --stable; }
if ! git fetch --quiet --depth=2 origin "refs/heads/$INPUT_BRANCH" 2>/dev/null || [ "$(changes FETCH_HEAD)" != "$(changes HEAD)" ]; then
  git push --quiet --force origin "HEAD:refs/heads/$INPUT_BRANCH"
fi

export GH_TOKEN=$INPUT_TOKEN
url=$(gh pr list --head "$INPUT_BRANCH" --json url,isCrossRepository --jq 'map(select(.isCrossRepository | not))[0].url // empty')
[ -n "$url" ] || url=$(gh pr create --head "$INPUT_BRANCH" --title "$title" \
  --body "Made by \`tofuseal $INPUT_COMMAND\` in $GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID, whose summary lists each state.")
echo "pull-request=$url" >>"$GITHUB_OUTPUT"
echo "::notice::Review and merge $url"

# Waiting for this pull request is the expected end of the first run.
[ "$code" = 3 ] || exit "$code"
