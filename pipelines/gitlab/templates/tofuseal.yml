# A CI/CD component with one job. Include it once for each task:
#
#   include:
#     - local: ci/tofuseal.yml
#       inputs: {task: encrypt, image: ..., key: ..., backup_dir: ...}
#
# Every task but audit opens merge requests, and needs a masked, protected variable TOFUSEAL_PUSH_TOKEN:
# an access token with the role Developer and the scope write_repository.
spec:
  inputs:
    task:
      description: >-
        encrypt runs on each push to the default branch; rotate on those and on schedules;
        audit on schedules; migrate when started by hand.
      options: [encrypt, rotate, migrate, audit]
    image:
      description: An image with tofuseal, bash, git and jq, such as one built from pipelines/docker/Dockerfile.
    name:
      description: The start of the job's name and of its branch. Change it to include one task twice.
      default: tofuseal
      regex: ^[a-z0-9][a-z0-9-]*$
    stage:
      default: deploy
    targets:
      description: Stacks, files or URLs, one on each line.
      default: ./...
    key:
      description: The value of --key.
      default: ""
    to:
      description: The destination of migrate.
      default: ""
    backup_dir:
      description: A bucket URL for backups. If empty, they are a job artifact that only developers and above can download.
      default: ""
    flags:
      description: Further flags, one on each line.
      default: ""
    dry_run:
      description: Only show what would happen.
      type: boolean
      default: false
    retire:
      description: >-
        Follow a rotation that succeeds with nothing to propose by "retire --yes", which deletes old versions once they
        are in backups. The job then fails while anything needs an old key. It needs backup_dir.
      type: boolean
      default: false
    gitlab_state:
      description: Log in to http backends with the job token. Use it only if all of them are this GitLab.
      type: boolean
      default: false
    state_name:
      description: The GitLab-managed state of a stack whose http backend has no address. Implies gitlab_state.
      default: ""
      regex: ^[A-Za-z0-9_.-]*$
    aws_role:
      description: The ARN of a role to assume by OIDC, with the audience sts.amazonaws.com.
      default: ""
    aws_region:
      description: The region for that login, and for keys and URLs that name none.
      default: ""
      regex: ^[a-z0-9-]*$
    gcp_provider:
      description: The workload identity provider, as projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/NAME.
      default: ""
      regex: ^[a-z0-9A-Z/-]*$
    azure_client_id:
      description: The application that has a federated credential for this project.
      default: ""
    azure_tenant_id:
      default: ""
---
"$[[ inputs.name ]]-$[[ inputs.task ]]":
  stage: $[[ inputs.stage ]]
  image:
    name: $[[ inputs.image ]]
    entrypoint: [""]
  resource_group: $[[ inputs.name ]]
  interruptible: false
  rules:
    - if: $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH
      when: never
    - if: $CI_PIPELINE_SOURCE == "schedule" && ($INPUT_TASK == "rotate" || $INPUT_TASK == "audit")
    - if: $CI_PIPELINE_SOURCE == "push" && ($INPUT_TASK == "rotate" || $INPUT_TASK == "encrypt")
    - when: manual
      allow_failure: true
  id_tokens:
    ID_TOKEN_AWS: {aud: sts.amazonaws.com}
    ID_TOKEN_GCP: {aud: "https://iam.googleapis.com/$[[ inputs.gcp_provider ]]"}
    ID_TOKEN_AZURE: {aud: "api://AzureADTokenExchange"}
  variables:
    INPUT_TASK: $[[ inputs.task ]]
    INPUT_BRANCH: $[[ inputs.name ]]/$[[ inputs.task ]]
    INPUT_TARGETS: {value: "$[[ inputs.targets ]]", expand: false}
    INPUT_KEY: {value: "$[[ inputs.key ]]", expand: false}
    INPUT_TO: {value: "$[[ inputs.to ]]", expand: false}
    INPUT_BACKUP_DIR: {value: "$[[ inputs.backup_dir ]]", expand: false}
    INPUT_FLAGS: {value: "$[[ inputs.flags ]]", expand: false}
    # Booleans are joined to text, because a variable must be a string.
    INPUT_SWITCHES: dry_run=$[[ inputs.dry_run ]] gitlab_state=$[[ inputs.gitlab_state ]] retire=$[[ inputs.retire ]]
    INPUT_STATE_NAME: $[[ inputs.state_name ]]
    INPUT_AWS_ROLE: $[[ inputs.aws_role ]]
    INPUT_AWS_REGION: $[[ inputs.aws_region ]]
    INPUT_GCP_PROVIDER: $[[ inputs.gcp_provider ]]
    INPUT_AZURE_CLIENT_ID: $[[ inputs.azure_client_id ]]
    INPUT_AZURE_TENANT_ID: $[[ inputs.azure_tenant_id ]]
  artifacts:
    when: always
    access: developer
    expire_in: 1 year
    paths: [.tofuseal/backups]
    reports:
      junit: .tofuseal/junit.xml
  script:
    # Logins
    - |
      scratch=$(mktemp -d)
      trap 'rm -rf "$scratch"' EXIT
      if [[ $INPUT_SWITCHES = *gitlab_state=true* || -n $INPUT_STATE_NAME ]]; then
        export TF_HTTP_USERNAME=gitlab-ci-token TF_HTTP_PASSWORD=$CI_JOB_TOKEN
      fi
      if [ -n "$INPUT_STATE_NAME" ]; then
        export TF_HTTP_ADDRESS=$CI_API_V4_URL/projects/$CI_PROJECT_ID/terraform/state/$INPUT_STATE_NAME
        export TF_HTTP_LOCK_ADDRESS=$TF_HTTP_ADDRESS/lock TF_HTTP_LOCK_METHOD=POST
        export TF_HTTP_UNLOCK_ADDRESS=$TF_HTTP_ADDRESS/lock TF_HTTP_UNLOCK_METHOD=DELETE
      fi
      [ -z "$INPUT_AWS_REGION" ] || export AWS_REGION=$INPUT_AWS_REGION
      if [ -n "$INPUT_AWS_ROLE" ]; then
        printf %s "$ID_TOKEN_AWS" >"$scratch/aws"
        export AWS_ROLE_ARN=$INPUT_AWS_ROLE AWS_WEB_IDENTITY_TOKEN_FILE=$scratch/aws
      fi
      if [ -n "$INPUT_GCP_PROVIDER" ]; then
        printf %s "$ID_TOKEN_GCP" >"$scratch/gcp"
        printf '{"type": "external_account", "audience": "//iam.googleapis.com/%s", "credential_source": {"file": "%s"},
          "subject_token_type": "urn:ietf:params:oauth:token-type:jwt", "token_url": "https://sts.googleapis.com/v1/token"}' \
          "$INPUT_GCP_PROVIDER" "$scratch/gcp" >"$scratch/gcp.json"
        export GOOGLE_APPLICATION_CREDENTIALS=$scratch/gcp.json
      fi
      if [ -n "$INPUT_AZURE_CLIENT_ID" ]; then
        export ARM_USE_OIDC=true ARM_USE_AZUREAD=true ARM_OIDC_TOKEN=$ID_TOKEN_AZURE
        export ARM_CLIENT_ID=$INPUT_AZURE_CLIENT_ID ARM_TENANT_ID=$INPUT_AZURE_TENANT_ID
      fi
      # The runner checks out as root, and the image runs as another user.
      export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=safe.directory GIT_CONFIG_VALUE_0=$CI_PROJECT_DIR
    # The command
    - |
      # These choices are flags only. Dropping one in silence could widen the run or change its key.
      for name in KEY KEY_NAME FROM TO KEEP ADOPT PLAINTEXT OUT PIN AT ALLOW_UNMERGED IGNORE_READERS LAST_LOCATION WORKSPACE; do
        variable=TOFUSEAL_$name flag=${name//_/-}
        if [ -n "${!variable:-}" ]; then
          echo "$variable is set, but tofuseal takes this only as a flag. Remove it, and put --${flag,,} in the input flags. Nothing was changed."
          exit 2
        fi
        unset "$variable"
      done
      add_lines() {
        local line
        while read -r line; do
          [ -z "$line" ] || arguments+=("$line")
        done <<<"${1//$'\r'/}"
      }
      if [ "$INPUT_TASK" = audit ]; then
        arguments=(audit)
        # A state may have been committed long ago.
        [ "$(git rev-parse --is-shallow-repository)" = false ] || git fetch --quiet --unshallow origin
      else
        arguments=(run "$INPUT_TASK" --lock-timeout=5m)
        [[ $INPUT_SWITCHES != *dry_run=true* ]] || arguments+=(--dry-run)
      fi
      [ -z "$INPUT_KEY" ] || arguments+=("--key=$INPUT_KEY")
      [ -z "$INPUT_TO" ] || arguments+=("--to=$INPUT_TO")
      [ -z "$INPUT_BACKUP_DIR" ] || arguments+=("--backup-dir=$INPUT_BACKUP_DIR")
      add_lines "$INPUT_FLAGS"
      arguments+=(--json --junit=.tofuseal/junit.xml --)
      add_lines "$INPUT_TARGETS"

      # An artifact of an earlier job is out of retire's reach.
      if [[ $INPUT_SWITCHES = *retire=true* && ($INPUT_TASK != rotate || -z $INPUT_BACKUP_DIR${TOFUSEAL_BACKUP_DIR:-}) ]]; then
        echo "The input retire needs the task rotate, and backup_dir. Nothing was changed."
        exit 2
      fi

      # The user name in the URL keeps the runner's settings from putting the job token in.
      push() {
        GIT_TERMINAL_PROMPT=0 git -c credential.helper= -c credential.helper='!f() { echo "password=$TOFUSEAL_PUSH_TOKEN"; }; f' \
          push --quiet --force "$@" "${CI_PROJECT_URL%%://*}://tofuseal@${CI_PROJECT_URL#*://}.git" "HEAD:refs/heads/$INPUT_BRANCH"
      }
      # A state that is fenced or rewritten with no way to propose its edits would stop the team.
      if [ "$INPUT_TASK" != audit ]; then
        missing=()
        command -v jq >/dev/null || missing+=("The image needs jq.")
        [ -n "${TOFUSEAL_PUSH_TOKEN:-}" ] && push --dry-run ||
          missing+=("Set TOFUSEAL_PUSH_TOKEN to an access token with the role Developer and the scope write_repository.")
        if [ ${#missing[@]} != 0 ]; then
          echo "This job could not open its merge request. ${missing[*]} Nothing was changed."
          exit 2
        fi
      fi

      show_table() { env -u TOFUSEAL_JUNIT tofuseal report -- "$scratch/report.json" || true; }
      dirty() { git ls-files -z --modified --others --exclude-standard -- . ':!.tofuseal' | sort -zu; }
      dirty >"$scratch/before"
      # bash handles a signal only between commands, so tofuseal runs beside it and is told to release its locks.
      tofuseal "${arguments[@]}" >"$scratch/report.json" &
      trap 'kill $! || true; wait; show_table; exit 1' INT TERM
      code=0
      wait $! || code=$?
      trap - INT TERM
      show_table
    # The merge request, with the files that the command edited and no others
    - |
      # retire gets the flags and targets of the rotation, less those that only a rotation takes.
      retire() {
        local word kept=()
        for word in "${arguments[@]:2}"; do
          [[ $word =~ ^--(json|junit|key|key-name|older-than|expect|against|allow-unmerged|allow-own-key|assume-tofu)(=|$) ]] || kept+=("$word")
        done
        tofuseal retire --yes "${kept[@]}" &
        trap 'kill $! || true; wait; exit 1' INT TERM
        wait $!
      }
      dirty | comm -z -13 "$scratch/before" - >"$scratch/edited"
      [[ $INPUT_SWITCHES != *retire=true* || $code != 0 || -s $scratch/edited ]] || retire || code=$?
      [ -s "$scratch/edited" ] || exit "$code"
      jq --raw-output --arg job "$CI_JOB_URL" '
        # Turns a JSON report into a title, then an empty line, then a body.
        def adds: any(.results[]; .reason == "unmerged" and (.step == "encrypt-with-fallback" or .step == "re-encrypt"));
        def drops: any(.results[]; .step == "drop-fallback" and .outcome == "changed");
        def title:
          if .command | endswith("migrate") then "Point the backend at the migrated state"
          elif adds and drops then "Add the state encryption key to some stacks, and drop the fallback of others"
          elif adds then "Add the state encryption key, with a fallback"
          elif drops then "Drop the state encryption fallback"
          else "Apply the edits of tofuseal \(.command)" end;
        # Each row is one indented line, so that no name is read as Markdown, a mention or a quick action.
        def row: "    " + ("\(.stack) (\(.workspace)) \(.step): \(.outcome). \(.message)" | gsub("[[:cntrl:]\\\\]"; " ") | .[:300]);
        [.results[] | select(.outcome | IN("failed", "waiting", "changed")) | select(.step != "backup" or .outcome != "changed")] as $rows
        | title, "", "Made by `tofuseal \(.command)` in \($job).", "",
          ($rows | sort_by(.outcome == "changed") | .[:50][] | row),
          ($rows | length - 50 | select(. > 0) | "    and \(.) more")
      ' <"$scratch/report.json" >"$scratch/proposal"
      title=$(head -n 1 "$scratch/proposal")
      git --literal-pathspecs add --pathspec-from-file="$scratch/edited" --pathspec-file-nul
      git -c user.name=tofuseal -c "user.email=noreply@$CI_SERVER_HOST" commit --quiet --message "$title" --message "Made by $CI_JOB_URL"

      # The inventory is of the same states, as the proposed commit shows them. One that is too long for a description is left out.
      inventory() {
        local word kept=() targets=
        for word in "${arguments[@]}"; do
          [ "$word" != -- ] || targets=true
          if [[ -n $targets || $word =~ ^--(var|var-file|backend-config|env|workspace|include|exclude|shard|from-key)= ]]; then kept+=("$word"); fi
        done
        env -u TOFUSEAL_JSON -u TOFUSEAL_JUNIT tofuseal status --format=markdown "${kept[@]}" >"$scratch/inventory" 2>/dev/null || true
        if [ "$(wc -c <"$scratch/inventory")" -le 40000 ]; then cat "$scratch/inventory"; else echo "The inventory is too long to show here."; fi
      }
      # A name that holds \n must not start a line, where it could be a quick action.
      body=$(tail -n +3 "$scratch/proposal" && echo && inventory | sed 's/\\n/\\ n/g')

      # Only a new commit makes GitLab replace a merge request that was closed. An open one is updated,
      # and keeps its approvals if the edits are the same. A push option spells a new line as \n.
      push -o merge_request.create -o merge_request.remove_source_branch -o "merge_request.target=$CI_DEFAULT_BRANCH" \
        -o "merge_request.title=$title" -o "merge_request.description=${body//$'\n'/\\n}" 2>&1 | tee "$scratch/pushed"
      # GitLab accepts the push even if it cannot open the merge request.
      if grep --quiet 'Error encountered with push options' "$scratch/pushed"; then
        echo "The edits are on the branch $INPUT_BRANCH, but GitLab opened no merge request. Open it by hand."
        exit 1
      fi
      # Waiting for this merge request is the expected end of the first run. Its merge frees no lock, and makes no manual edit.
      [ "$code" = 3 ] || exit "$code"
      jq --exit-status 'all(.results[]; .outcome != "waiting" or (.reason | IN("locked", "manual-edit") | not))' <"$scratch/report.json" >/dev/null || exit 3
