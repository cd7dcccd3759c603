# A second line of defence: the guest's own filter lets no script open a socket.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: run}
spec:
  podSelector: {matchLabels: {app: run}}
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: broker}
spec:
  podSelector: {matchLabels: {app: broker}}
  ingress:
    - from: [{podSelector: {matchLabels: {app: proxy}}}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: proxy}
spec:
  podSelector: {matchLabels: {app: proxy}}
  ingress:
    - ports: [{port: https}]
    - ports: [{port: inner}]
      from: [{podSelector: {matchLabels: {app: broker}}}]
