#!/usr/bin/env bash
# Builds the mcpx that this action came with, once for a job. The runner's Go fetches the toolchain that go.mod names.
set -euo pipefail
source=$(realpath "$GITHUB_ACTION_PATH/../../..")
bin=$RUNNER_TEMP/mcpx/bin
[ ! -x "$bin/mcpx" ] || exit 0
GOTOOLCHAIN=auto make -C "$source" --no-print-directory build BIN="$bin"
echo "$bin" >>"$GITHUB_PATH"

# Ubuntu 24.04 withholds user namespaces from programs with no AppArmor profile.
if [ "$(cat /proc/sys/kernel/apparmor_restrict_unprivileged_userns 2>/dev/null)" = 1 ]; then
  profile=$(<"$source/docs/deploy/apparmor/mcpx")
  sudo --non-interactive apparmor_parser --replace --skip-cache <<<"${profile/'mcpx "/usr/{,local/}bin'/"mcpx-action \"$bin"}"
fi
