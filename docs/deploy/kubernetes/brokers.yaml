apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: state}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 20Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: brokers}
spec:
  clusterIP: None
  # A broker that is draining must still get the answers that its runs wait for.
  publishNotReadyAddresses: true
  selector: {app: broker}
  ports: [{name: http, port: 8080}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: broker}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: broker}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: broker}
spec:
  replicas: 3 # haproxy.cfg has room for eight
  serviceName: brokers
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: broker}}
  template:
    metadata:
      labels: {app: broker}
    spec:
      serviceAccountName: broker
      enableServiceLinks: false
      # SIGTERM drains. This covers a run's default timeout and one wait for an approval.
      terminationGracePeriodSeconds: 750
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: broker}}}
      containers:
        - name: broker
          image: mcpx
          imagePullPolicy: IfNotPresent
          args: [--system, --json, "--listen=:8080", --behind-proxy, --replica=$(MCPX_KUBERNETES_POD), "--replica-proxy=http://proxies:8080"]
          env:
            - {name: MCPX_KUBERNETES_POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: MCPX_STATE_DIR, value: /var/lib/mcpx/state}
            - {name: MCPX_SOCKET, value: /run/mcpx/mcpx.sock}
          ports: [{name: http, containerPort: 8080}]
          # /v1/health fails during a drain, which is no reason to kill the broker.
          readinessProbe: {httpGet: {path: /v1/health, port: http}, periodSeconds: 2}
          livenessProbe: {tcpSocket: {port: http}, initialDelaySeconds: 10}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/mcpx}
            - {name: state, mountPath: /var/lib/mcpx}
            - {name: cache, mountPath: /var/cache/mcpx}
            - {name: socket, mountPath: /run/mcpx}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: mcpx}}
        - {name: state, persistentVolumeClaim: {claimName: state}}
        - {name: cache, emptyDir: {}}
        - {name: socket, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
