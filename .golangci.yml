version: "2"
run:
  build-tags: [peers]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, modernize, nolintlint, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    misspell:
      mode: restricted
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        nothing-imports-the-broker-back:
          files: ["**/isolate/**", "**/images/**", "**/credentials/**", "**/limits/**", "**/policy/**", "!**/broker/**"]
          deny:
            - {pkg: mcpx.dev/mcpx/broker, desc: imports point from broker to the other folders}
        api-is-standard-library-only:
          files: ["**/broker/api/**", "**/broker/home/**", "!$test"]
          list-mode: strict
          allow: [$gostd]
        backends-are-handed-in:
          files: ["**/broker/**", "!$test"]
          deny:
            - {pkg: mcpx.dev/mcpx/isolate/native, desc: cmd/mcpxd hands backends in}
            - {pkg: mcpx.dev/mcpx/isolate/docker, desc: cmd/mcpxd hands backends in}
            - {pkg: mcpx.dev/mcpx/isolate/containerd, desc: cmd/mcpxd hands backends in}
            - {pkg: mcpx.dev/mcpx/isolate/oci, desc: cmd/mcpxd hands backends in}
            - {pkg: mcpx.dev/mcpx/isolate/kubernetes, desc: cmd/mcpxd hands backends in}
        below-door:
          files: ["**/broker/run/**", "**/broker/call/**", "**/broker/pool/**", "**/broker/upstream/**", "!$test"]
          deny:
            - {pkg: mcpx.dev/mcpx/broker/door, desc: door ► run ► call ► pool ► upstream}
        below-run:
          files: ["**/broker/call/**", "**/broker/pool/**", "**/broker/upstream/**", "!$test"]
          deny:
            - {pkg: mcpx.dev/mcpx/broker/run, desc: door ► run ► call ► pool ► upstream}
        below-call:
          files: ["**/broker/pool/**", "**/broker/upstream/**", "!$test"]
          deny:
            - {pkg: mcpx.dev/mcpx/broker/call, desc: door ► run ► call ► pool ► upstream}
        below-pool:
          files: ["**/broker/upstream/**", "!$test"]
          deny:
            - {pkg: mcpx.dev/mcpx/broker/pool, desc: door ► run ► call ► pool ► upstream}
        only-call-reaches-a-server:
          files: ["**/broker/door/**", "**/broker/run/**", "!$test"]
          deny:
            - {pkg: mcpx.dev/mcpx/broker/upstream, desc: broker/call is the only route to a server}
        small-programs-stay-small:
          files: ["**/cmd/mcpx/**", "**/cmd/mcpx-guest/**", "**/broker/client/**", "**/isolate/guest/**", "**/isolate/wire/**", "!$test"]
          deny:
            - {pkg: github.com/containerd, desc: start-up cost is paid on every run}
            - {pkg: github.com/docker/docker, desc: start-up cost is paid on every run}
            - {pkg: github.com/evanw/esbuild, desc: start-up cost is paid on every run}
            - {pkg: github.com/modelcontextprotocol, desc: start-up cost is paid on every run}
            - {pkg: cel.dev, desc: start-up cost is paid on every run}
            - {pkg: k8s.io, desc: start-up cost is paid on every run}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
