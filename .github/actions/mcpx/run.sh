#!/usr/bin/env bash
set -euo pipefail
work=$(mktemp -d "$RUNNER_TEMP/mcpx-run.XXXXXX")
echo '{}' >"$work/no-servers.json"
flags=(--no-daemon --evidence="$work/evidence" --config="${INPUT_CONFIG:-$work/no-servers.json}" --fail-on-denied="$INPUT_FAIL_ON_DENIED")
[ -z "$INPUT_POLICY" ] || flags+=(--policy="$INPUT_POLICY")
mapfile -t vars < <(printf %s "$INPUT_POLICY_VARS")
for var in "${vars[@]}"; do
  [ -z "$var" ] || flags+=(--policy-var="$var")
done
mapfile -t args < <(printf %s "$INPUT_ARGS")

code=0
mcpx run "${flags[@]}" -- "$INPUT_SCRIPT" "${args[@]}" || code=$?

# Compact JSON is one line, so a script cannot set another output.
result=null
[ ! -e "$work/evidence/result.json" ] || result=$(jq --compact-output .result "$work/evidence/result.json")
printf 'exit-code=%s\nevidence=%s\nresult=%s\n' "$code" "$work/evidence" "$result" >>"$GITHUB_OUTPUT"
exit "$code"
