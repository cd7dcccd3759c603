version: 1
cases:
  - {tool: github.get_issue, annotations: {readOnlyHint: true}, expect: allow, rule: reads}
  - {name: a tool that says nothing may write, tool: github.create_issue, expect: deny}
  - {tool: http.fetch, args: {method: GET}, expect: allow}
  - {tool: http.fetch, args: {method: POST}, expect: deny}
