apiVersion: v1
kind: Namespace
metadata:
  name: mcpx
  labels:
    pod-security.kubernetes.io/enforce: restricted
    dev.mcpx/brokers: "true"
