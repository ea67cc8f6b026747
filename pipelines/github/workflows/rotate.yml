# Each week, rewrites the states that are not under their key's current version.
# Started by hand with a new key, it moves to that key through two pull requests.
#
# Copy to .github/workflows/ in place of rollout.yml. Replace OWNER and REF with your copy of
# tofuseal and a commit of it. Set the repository variable TOFUSEAL_BACKUP_DIR, and those of a login below.
# Set TOFUSEAL_RETIRE to true to have backups and old versions moved off the old key too.
name: Rotate state keys

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:
    inputs:
      key:
        description: A new key, in any form that --key takes. Leave it empty to keep the key.
        type: string
  # The merge of a new key carries the rotation on.
  push:
    branches: [main]
    paths: ["**.tf", "**.tofu", "**.tf.json", "**.tofu.json", "**.hcl", "**.tfbackend", "**.tfvars", "**.tfvars.json", "**tofuseal.lock.json"]

permissions: {}

concurrency:
  group: tofuseal-keys
  cancel-in-progress: false

jobs:
  rotate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write # to push the branch of the pull request
      pull-requests: write
      id-token: write # to log in by OIDC
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.repository.default_branch }}
      - uses: OWNER/tofuseal/pipelines/github@REF
        with:
          command: run rotate
          targets: ./...
          key: ${{ inputs.key }}
          backup-dir: ${{ vars.TOFUSEAL_BACKUP_DIR }}
          flags: --lock-timeout=5m
          pull-request-branch: tofuseal/rotate
          retire: ${{ vars.TOFUSEAL_RETIRE }}
          # Set the variables of the clouds that you use.
          aws-role: ${{ vars.TOFUSEAL_AWS_ROLE }}
          aws-region: ${{ vars.TOFUSEAL_AWS_REGION || 'us-east-1' }}
          gcp-provider: ${{ vars.TOFUSEAL_GCP_PROVIDER }}
          gcp-service-account: ${{ vars.TOFUSEAL_GCP_SERVICE_ACCOUNT }}
          azure-client-id: ${{ vars.TOFUSEAL_AZURE_CLIENT_ID }}
          azure-tenant-id: ${{ vars.TOFUSEAL_AZURE_TENANT_ID }}
          azure-subscription-id: ${{ vars.TOFUSEAL_AZURE_SUBSCRIPTION_ID }}
