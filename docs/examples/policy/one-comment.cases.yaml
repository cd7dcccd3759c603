version: 1
vars: {repo: acme/shop, pr: 42}
cases:
  - {tool: github.get_file_contents, args: {owner: acme, repo: shop}, expect: allow}
  - {tool: github.get_file_contents, args: {owner: acme, repo: payroll}, expect: deny}
  - {tool: github.merge_pull_request, args: {owner: acme, repo: shop}, expect: deny}
  - name: another pull request
    run: review
    tool: github.add_issue_comment
    args: {owner: acme, repo: shop, issue_number: 43}
    expect: deny
  - name: the first comment
    run: review
    tool: github.add_issue_comment
    args: &comment {owner: acme, repo: shop, issue_number: 42, body: Looks good.}
    expect: allow
  - {name: a second comment, run: review, tool: github.add_issue_comment, args: *comment, expect: deny, rule: one-comment}
