version: 1
cases:
  - {tool: db.delete_rows, expect: ask, rule: deletes}
  - {tool: crm.find, caller: {groups: [engineering]}, expect: deny, rule: crm-is-for-sales}
  - {name: before reading, run: day, tool: slack.post, expect: allow}
  - {name: reading, run: day, tool: crm.find, caller: {groups: [sales]}, expect: allow}
  - {name: after reading, run: day, tool: slack.post, expect: ask, rule: no-leaks}
