#!/usr/bin/env bash
# Takes up the handoff of the commit that is checked out, runs its checks, sends the runs, and
# appends a summary to the file $1. Its settings are the variables of action.yml.
set -euo pipefail
summary=$1
export NESTS_REMOTE=${NESTS_REMOTE:-origin} NESTS_MACHINE=${NESTS_MACHINE:-ci}

if [ -n "${NESTS_PRIVATE_KEY:-}" ]; then
  NESTS_IDENTITY=$(mktemp)
  export NESTS_IDENTITY
  trap 'rm -f "$NESTS_IDENTITY"' EXIT
  printf '%s\n' "$NESTS_PRIVATE_KEY" >"$NESTS_IDENTITY"
fi
unset NESTS_PRIVATE_KEY

# A line of a handoff or of a check's output must not pass for a command to the runner.
pause=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
[ -z "${GITHUB_ACTIONS:-}" ] || echo "::stop-commands::$pause"

# On a branch, resume would take up the newest handoff of any line.
git switch --quiet --detach
nests resume

# A check that fails is evidence too, and the summary reports it.
while IFS= read -r check; do
  [ -z "${check//[[:space:]]/}" ] || nests run --shell "${check%$'\r'}" </dev/null || true
done <<<"${NESTS_CHECKS:-}"
nests verify --yes || true
nests push || echo "The runs were not sent, so they count only in this summary." >&2

[ -z "${GITHUB_ACTIONS:-}" ] || echo "::$pause::"
if [ "${NESTS_STRICT:-true}" = true ]; then
  nests summary --strict >>"$summary"
else
  nests summary >>"$summary"
fi
