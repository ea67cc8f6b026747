# Encrypts every state in the repository, through two pull requests:
#   1. The first run proposes the key, with plaintext as a fallback.
#   2. The run after that merge encrypts the states, and proposes dropping the fallback.
#
# Copy to .github/workflows/. Replace OWNER and REF with your copy of tofuseal and a commit of it.
# Set the repository variables TOFUSEAL_KEY and TOFUSEAL_BACKUP_DIR, and those of a login below.
name: Encrypt state

on:
  workflow_dispatch:
  push:
    branches: [main]
    paths: ["**.tf", "**.tofu", "**.tf.json", "**.tofu.json", "**.hcl", "**.tfbackend", "**.tfvars", "**.tfvars.json", "**tofuseal.lock.json"]

permissions: {}

concurrency:
  group: tofuseal-keys
  cancel-in-progress: false

jobs:
  rollout:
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
          command: run encrypt
          targets: ./...
          key: ${{ vars.TOFUSEAL_KEY }}
          backup-dir: ${{ vars.TOFUSEAL_BACKUP_DIR }}
          flags: --lock-timeout=5m
          pull-request-branch: tofuseal/encrypt
          # Set the variables of the clouds that you use.
          aws-role: ${{ vars.TOFUSEAL_AWS_ROLE }}
          aws-region: ${{ vars.TOFUSEAL_AWS_REGION || 'us-east-1' }}
          gcp-provider: ${{ vars.TOFUSEAL_GCP_PROVIDER }}
          gcp-service-account: ${{ vars.TOFUSEAL_GCP_SERVICE_ACCOUNT }}
          azure-client-id: ${{ vars.TOFUSEAL_AZURE_CLIENT_ID }}
          azure-tenant-id: ${{ vars.TOFUSEAL_AZURE_TENANT_ID }}
          azure-subscription-id: ${{ vars.TOFUSEAL_AZURE_SUBSCRIPTION_ID }}
