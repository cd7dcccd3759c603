name: mcpx
arch: ${ARCH}
version: ${VERSION}
section: devel
maintainer: The mcpx maintainers
description: |
  Runs untrusted scripts that call MCP tools, each in a container
  A script gets no network, files or secrets, and one socket to a broker that
  holds the servers and their credentials, checks each call and counts everything.
contents:
  - {src: bin/*, dst: /usr/bin/}
  - {src: share/mcpx, dst: /usr/share/mcpx, type: tree}
  - {src: share/doc/mcpx, dst: /usr/share/doc/mcpx, type: tree}
  - {src: share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: share/bash-completion/completions/mcpx, dst: /usr/share/bash-completion/completions/mcpx}
  - {src: share/fish/vendor_completions.d/mcpx.fish, dst: /usr/share/fish/vendor_completions.d/mcpx.fish}
  - {src: share/zsh/site-functions/_mcpx, dst: /usr/share/zsh/vendor-completions/_mcpx, packager: deb}
  - {src: share/zsh/site-functions/_mcpx, dst: /usr/share/zsh/site-functions/_mcpx, packager: rpm}
  - {src: share/mcpx/systemd/mcpx.*, dst: /usr/lib/systemd/system/}
  - {src: share/mcpx/systemd/sysusers.conf, dst: /usr/lib/sysusers.d/mcpx.conf}
  - {dst: /etc/mcpx, type: dir}
scripts:
  postinstall: package/after-install.sh
  preremove: package/before-remove.sh
