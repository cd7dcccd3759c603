#!/bin/sh
# Config, secrets, the audit log and the mcpx user stay. On an upgrade, a broker replaces itself.
set -e
case $1 in
  remove | 0) ;; # as dpkg and rpm say it
  *) exit 0 ;;
esac
if [ -d /run/systemd/system ]; then
  systemctl disable --now mcpx.socket mcpx.service || true
fi
if [ "$(readlink /etc/apparmor.d/mcpx)" = /usr/share/mcpx/apparmor/mcpx ]; then
  if [ -d /sys/kernel/security/apparmor ]; then
    apparmor_parser --remove /etc/apparmor.d/mcpx || true
  fi
  rm /etc/apparmor.d/mcpx
fi
