name: Nests
description: Run the checks of a commit's handoff again, record them as evidence, and publish a summary
inputs:
  remote:
    description: The Nest's remote
    default: origin
  key:
    description: The key of an encrypted Nest, from a secret
    default: ""
  identity:
    description: In place of the key, the private SSH or age key of a member, from a secret
    default: ""
  checks:
    description: Commands to run besides those behind the claims, one to a line
    default: ""
  machine:
    description: What the runs are said to be observed on
    default: ci
  strict:
    description: Fail if a claim is contradicted or a check fails
    default: "true"
runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/verify.sh" "$GITHUB_STEP_SUMMARY"'
      env:
        NESTS_REMOTE: ${{ inputs.remote }}
        NESTS_KEY: ${{ inputs.key }}
        NESTS_PRIVATE_KEY: ${{ inputs.identity }}
        NESTS_CHECKS: ${{ inputs.checks }}
        NESTS_MACHINE: ${{ inputs.machine }}
        NESTS_STRICT: ${{ inputs.strict }}
