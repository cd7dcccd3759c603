#!/usr/bin/env bash
# Run by make dist, on Linux, which sets DIST, PLATFORMS, NFPM and TRIMPATH.
set -euo pipefail
umask 022
deploy=$PWD/docs/deploy
mkdir -p "$DIST"
DIST=$(realpath "$DIST")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH

# What every platform shares. Only this build of mcpx can write its manual.
share=$work/share
mkdir -p "$share"/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d,doc/mcpx}
go build -tags manual -ldflags "$LDFLAGS" -o "$work/mcpx" ./cmd/mcpx
"$work/mcpx" manual "$share/man/man1"
gzip -9n "$share"/man/man1/*
"$work/mcpx" completion bash >"$share/bash-completion/completions/mcpx"
"$work/mcpx" completion zsh >"$share/zsh/site-functions/_mcpx"
"$work/mcpx" completion fish >"$share/fish/vendor_completions.d/mcpx.fish"
cp -r docs/. "$share/doc/mcpx"
version=$("$work/mcpx" --version)
version=${version##* }

built=()
for platform in $PLATFORMS; do
  os=${platform%/*} arch=${platform#*/}
  name=mcpx_${version}_${os}_$arch
  tree=$work/$name
  GOOS=$os GOARCH=$arch GOFLAGS="${GOFLAGS:-} $TRIMPATH" make --no-print-directory build BIN="$tree/bin"
  cp -r "$share" "$tree"
  if [ "$os" = linux ]; then
    mkdir "$tree/share/mcpx"
    cp -r "$deploy"/{apparmor,systemd} "$tree/share/mcpx"
    go run ./docs/deploy/seccomp >"$tree/share/mcpx/seccomp.json"
    for format in deb rpm; do
      # nfpm takes paths from its working directory.
      (cd "$tree" && ln -s "$deploy/package" . &&
        ARCH=$arch VERSION=$version $NFPM package --config package/nfpm.yaml --packager $format --target "$DIST/$name.$format" && rm package)
      built+=("$name.$format")
    done
  fi
  tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -czf "$DIST/$name.tar.gz" "$name"
  built+=("$name.tar.gz")
done
cd "$DIST"
sha256sum "${built[@]}" | tee SHA256SUMS
