#!/bin/sh
# The system broker is not enabled here: once its socket exists, it takes the place of every user's own.
set -e
if command -v systemd-sysusers >/dev/null; then
  systemd-sysusers mcpx.conf
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
fi
# An older AppArmor cannot read the profile, and withholds nothing.
if [ -e /etc/apparmor.d/abi/4.0 ]; then
  [ -e /etc/apparmor.d/mcpx ] || ln -sf /usr/share/mcpx/apparmor/mcpx /etc/apparmor.d/mcpx
  if [ -d /sys/kernel/security/apparmor ]; then
    apparmor_parser --replace --skip-cache /etc/apparmor.d/mcpx || echo "mcpx: its AppArmor profile did not load; run mcpx doctor" >&2
  fi
fi
