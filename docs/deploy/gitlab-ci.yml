# Runs an agent's script. The runner must allow user namespaces: see docs/ci.md.
# Set MCPX_PACKAGE_URL and MCPX_PACKAGE_SHA256 to where you keep the .deb that make dist built.
triage:
  image: debian:12-slim
  before_script:
    - apt-get update -qq && apt-get install -y -qq --no-install-recommends ca-certificates curl
    - curl --fail --silent --show-error --location --output /tmp/mcpx.deb "$MCPX_PACKAGE_URL"
    - echo "$MCPX_PACKAGE_SHA256  /tmp/mcpx.deb" | sha256sum --check
    - dpkg --install /tmp/mcpx.deb
    - mcpx doctor --config ci/mcp.json
  script:
    - mcpx run --no-daemon --fail-on-denied --config ci/mcp.json --policy ci/policy.yaml --evidence evidence -- ci/triage.ts "$CI_COMMIT_TITLE"
  artifacts:
    when: always
    paths: [evidence]
