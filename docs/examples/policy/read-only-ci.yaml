# A CI job that may read and change nothing.
#   mcpx run report.ts --policy read-only-ci.yaml --fail-on-denied
version: 1
default: deny
limits: {timeout: 5m, calls: 500}
rules:
  # A server writes its own annotations. Pin them with `mcpx lock`, or list the tools by name.
  - name: reads
    tools: ["*"]
    when: annotations.readOnlyHint
    effect: allow
  - name: fetch-only-gets
    tools: [http.fetch]
    when: args.method in ["GET", "HEAD"]
    effect: allow
