# Three brokers behind HAProxy. docs/kubernetes.md says how to install them, and what to change.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: mcpx
resources: [namespace.yaml, access.yaml, network.yaml, brokers.yaml, proxy.yaml]
configMapGenerator:
  # Brokers notice an edit by themselves, so this one keeps its name and restarts nothing.
  - {name: mcpx, files: [config.json, policy.yaml], options: {disableNameSuffixHash: true}}
  - {name: haproxy, files: [haproxy.cfg]}
