# Callers come here. Make it a LoadBalancer, or put it behind one that passes TCP through and retries nothing.
apiVersion: v1
kind: Service
metadata: {name: mcpx}
spec:
  selector: {app: proxy}
  ports: [{name: https, port: 443, targetPort: https}]
---
# Brokers come here, to reach each other.
apiVersion: v1
kind: Service
metadata: {name: proxies}
spec:
  clusterIP: None
  selector: {app: proxy}
  ports: [{name: inner, port: 8080}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: proxy}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: proxy}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: proxy}
spec:
  replicas: 2
  selector: {matchLabels: {app: proxy}}
  template:
    metadata:
      labels: {app: proxy}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 750 # the image's stop signal lets requests finish
      securityContext:
        runAsNonRoot: true
        runAsUser: 99
        runAsGroup: 99
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: proxy}}}
      containers:
        - name: haproxy
          image: haproxy:2.6
          command: [haproxy, -W, -db, -f, /etc/haproxy/haproxy.cfg]
          env:
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: BROKERS, value: brokers.$(NAMESPACE).svc.cluster.local}
          ports: [{name: https, containerPort: 8443}, {name: inner, containerPort: 8080}]
          readinessProbe: {httpGet: {path: /v1/health, port: inner}, periodSeconds: 2}
          livenessProbe: {tcpSocket: {port: inner}, initialDelaySeconds: 10}
          lifecycle:
            preStop: {sleep: {seconds: 5}} # until it has left the services
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/haproxy}
            - {name: tls, mountPath: /etc/tls}
      volumes:
        - {name: config, configMap: {name: haproxy}}
        - name: tls
          secret:
            secretName: mcpx-tls
            items: [{key: tls.crt, path: cert}, {key: tls.key, path: cert.key}]
