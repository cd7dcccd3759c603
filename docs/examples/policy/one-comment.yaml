# A review bot that reads one repository and leaves one comment on one pull request.
#   mcpx run review.ts --policy one-comment.yaml --policy-var repo=acme/shop --policy-var pr=42
version: 1
default: deny
rules:
  - name: read-the-repository
    tools: ["github.get_*", "github.list_*", "github.*_read"]
    when: args.owner + "/" + args.repo == vars.repo
    effect: allow
  - name: one-comment
    tools: [github.add_issue_comment]
    when: args.owner + "/" + args.repo == vars.repo && string(args.issue_number) == vars.pr
    effect: allow
    max: 1
