# Runs an agent's script against the tools that the default branch grants.
name: triage
on:
  issues:
    types: [opened]
permissions:
  contents: read
jobs:
  triage:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # From another repository: OWNER/REPOSITORY/.github/actions/mcpx@COMMIT
      - id: mcpx
        uses: ./.github/actions/mcpx
        with:
          script: ci/triage.ts
          config: ci/mcp.json
          policy: ci/policy.yaml
          policy-vars: issue=${{ github.event.issue.number }}
          args: ${{ github.event.issue.title }}
        env:
          TRACKER_TOKEN: ${{ secrets.TRACKER_TOKEN }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: evidence
          path: ${{ steps.mcpx.outputs.evidence }}
