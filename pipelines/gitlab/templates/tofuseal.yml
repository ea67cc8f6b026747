# A CI/CD component with one job. Include it once for each task:
#
#   include:
#     - local: ci/tofuseal.yml
#       inputs: {task: encrypt, image: ..., key: ..., backup_dir: ...}
#
# To open merge requests, the job needs a masked, protected variable TOFUSEAL_PUSH_TOKEN:
# an access token with the role Developer and the scope write_repository.
spec:
  inputs:
    task:
      description: >-
        encrypt runs on each push to the default branch; rotate on those and on schedules;
        audit on schedules; migrate when started by hand.
      options: [encrypt, rotate, migrate, audit]
    image:
      description: An image with tofuseal, bash and git, such as one built from pipelines/docker/Dockerfile.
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
    INPUT_SWITCHES: dry_run=$[[ inputs.dry_run ]] gitlab_state=$[[ inputs.gitlab_state ]]
    INPUT_STATE_NAME: $[[ inputs.state_name ]]
    INPUT_AWS_ROLE: $[[ inputs.aws_role ]]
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
      arguments+=(--junit=.tofuseal/junit.xml --)
      add_lines "$INPUT_TARGETS"

      dirty() { git ls-files -z --modified --others --exclude-standard -- . ':!.tofuseal' | sort -zu; }
      dirty >"$scratch/before"
      # bash handles a signal only between commands, so tofuseal runs beside it and is told to release its locks.
      tofuseal "${arguments[@]}" &
      trap 'kill $! || true; wait; exit 1' INT TERM
      code=0
      wait $! || code=$?
      trap - INT TERM
    # The merge request, with the files that the command edited and no others
    - |
      dirty | comm -z -13 "$scratch/before" - >"$scratch/edited"
      [ -s "$scratch/edited" ] || exit "$code"
      git --literal-pathspecs add --pathspec-from-file="$scratch/edited" --pathspec-file-nul
      case $INPUT_TASK,$(git diff --cached | sed -n 's/^\([-+]\) *fallback {.*/\1/p') in
        migrate,*) title="Point the backend at the migrated state" ;;
        *,*+*) title="Add the state encryption key, with a fallback" ;;
        *,-*) title="Drop the state encryption fallback" ;;
        *) title="Apply the edits of tofuseal run $INPUT_TASK" ;;
      esac
      git -c user.name=tofuseal -c "user.email=noreply@$CI_SERVER_HOST" commit --quiet --message "$title"

      # Pushing the same edits again would remove their approvals.
      changes() { git diff --no-ext-diff "$1~" "$1" | git patch-id --stable; }
      if ! git fetch --quiet --depth=2 origin "refs/heads/$INPUT_BRANCH" 2>/dev/null || [ "$(changes FETCH_HEAD)" != "$(changes HEAD)" ]; then
        : "${TOFUSEAL_PUSH_TOKEN:?is needed to open the merge request. Set it, and run this job again.}"
        # The user name in the URL keeps the runner's settings from putting the job token in.
        git -c credential.helper= -c credential.helper='!f() { echo "password=$TOFUSEAL_PUSH_TOKEN"; }; f' \
          push --quiet --force -o merge_request.create -o merge_request.remove_source_branch \
          -o "merge_request.target=$CI_DEFAULT_BRANCH" -o "merge_request.title=$title" \
          -o "merge_request.description=Made by $CI_JOB_URL, whose test report lists each state." \
          "${CI_PROJECT_URL%%://*}://tofuseal@${CI_PROJECT_URL#*://}.git" "HEAD:refs/heads/$INPUT_BRANCH"
      fi
      # Waiting for this merge request is the expected end of the first run.
      [ "$code" = 3 ] || exit "$code"
