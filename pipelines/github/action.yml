name: tofuseal
description: Runs one tofuseal command, and opens a pull request with the files that it edited.

inputs:
  command:
    description: The command, such as "run encrypt" or "audit".
    required: true
  targets:
    description: Stacks, files or URLs, one on each line.
    default: ./...
  key:
    description: The value of --key.
  to:
    description: The value of --to.
  backup-dir:
    description: A bucket URL for backups. Every command that writes states needs it, since the runner's disk dies with the job.
  flags:
    description: Further flags, one on each line, such as --lock-timeout=5m.
  json:
    description: A file for the JSON report, which then replaces the table in the log.
  pull-request-branch:
    description: The branch that edits are pushed to and proposed from. It is overwritten. If empty, edits stay in the work tree.
  retire:
    description: >-
      If true, a "run rotate" that succeeds with nothing to propose is followed by "retire --yes", which deletes old versions
      once they are in backups. The job then fails while anything needs an old key. It needs pull-request-branch.
  token:
    description: The token that pushes the branch and opens the pull request. What is done with the default token starts no workflows.
    default: ${{ github.token }}
  aws-role:
    description: The ARN of a role to assume by OIDC.
  aws-region:
    description: The region for that login.
    default: us-east-1
  gcp-provider:
    description: The workload identity provider, as projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/NAME.
  gcp-service-account:
    description: A service account to impersonate.
  azure-client-id:
    description: The application that has a federated credential for this repository.
  azure-tenant-id:
    description: Its tenant.
  azure-subscription-id:
    description: The subscription of the storage account.

outputs:
  outcome:
    description: The run as a whole. One of failed, waiting, changed, would-change and unchanged.
    value: ${{ steps.run.outputs.outcome }}
  changed:
    description: How many results are changed.
    value: ${{ steps.run.outputs.changed }}
  waiting:
    description: How many results are waiting.
    value: ${{ steps.run.outputs.waiting }}
  failed:
    description: How many results are failed.
    value: ${{ steps.run.outputs.failed }}
  pull-request:
    description: The URL of the pull request, if there were edits.
    value: ${{ steps.run.outputs.pull-request }}

runs:
  using: composite
  steps:
    # The binary is built from the source that came with this action, and cached.
    - id: source
      name: Identify the source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH/../.."
        digest=$(find go.mod go.sum cmd internal keyproviders pipelines steps -type f | sort | git hash-object --stdin-paths | git hash-object --stdin)
        echo "digest=$digest" >> "$GITHUB_OUTPUT"
        echo "$RUNNER_TEMP/tofuseal-bin" >> "$GITHUB_PATH"
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/tofuseal-bin
        key: tofuseal-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/setup-go@v6
      with:
        go-version-file: ${{ github.action_path }}/../../go.mod
        cache: false
    - if: steps.cache.outputs.cache-hit != 'true'
      name: Build tofuseal
      shell: bash
      run: CGO_ENABLED=0 GOBIN="$RUNNER_TEMP/tofuseal-bin" go -C "$GITHUB_ACTION_PATH/../.." install -trimpath ./cmd/tofuseal
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/tofuseal-bin
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - if: inputs.aws-role != ''
      uses: aws-actions/configure-aws-credentials@v5
      with:
        role-to-assume: ${{ inputs.aws-role }}
        aws-region: ${{ inputs.aws-region }}
    - if: inputs.gcp-provider != ''
      uses: google-github-actions/auth@v3
      with:
        workload_identity_provider: ${{ inputs.gcp-provider }}
        service_account: ${{ inputs.gcp-service-account }}

    - id: run
      name: Run tofuseal
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_TARGETS: ${{ inputs.targets }}
        INPUT_KEY: ${{ inputs.key }}
        INPUT_TO: ${{ inputs.to }}
        INPUT_BACKUP_DIR: ${{ inputs.backup-dir }}
        INPUT_FLAGS: ${{ inputs.flags }}
        INPUT_JSON: ${{ inputs.json }}
        INPUT_BRANCH: ${{ inputs.pull-request-branch }}
        INPUT_RETIRE: ${{ inputs.retire }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_AZURE_CLIENT_ID: ${{ inputs.azure-client-id }}
        INPUT_AZURE_TENANT_ID: ${{ inputs.azure-tenant-id }}
        INPUT_AZURE_SUBSCRIPTION_ID: ${{ inputs.azure-subscription-id }}
      # A cancelled job signals this one process, so the script must replace it.
      run: exec bash "$GITHUB_ACTION_PATH/run.sh"
