# /etc/mcpx/policy.yaml for a system broker that many people share.
version: 1
admins: ["group:mcpx-admins"]
requireConfine: true
requireDigests: true
labelScope: principal
backends: [native, runsc]
limits: {timeout: 10m, cpu: 1m, memory: 512MiB, calls: 5000}
quotas:
  runs: 16
  instances: 8
  callsPerMinute: 6000
  groups:
    contractors: {runs: 20}
  host: {runs: 200, disk: 50GiB}
rules:
  - name: deletes
    tools: ["*.delete_*"]
    effect: ask
    approvers: ["group:oncall"]
  - name: crm-is-for-sales
    tools: ["crm.*"]
    when: '!("sales" in caller.groups)'
    effect: deny
    reason: Ask to join the sales group.
  - name: crm-is-private
    tools: ["crm.*"]
    label: private
  - name: no-leaks
    tools: ["slack.*", http.fetch]
    when: '"private" in labels'
    effect: ask
    reason: You have read customer data.
