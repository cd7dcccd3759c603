apiVersion: v1
kind: ServiceAccount
metadata: {name: broker}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: broker}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, get, delete]}
  # A WebSocket opens with GET; from Kubernetes 1.35 it needs create as well.
  - {apiGroups: [""], resources: [pods/attach], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: broker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: broker}
subjects: [{kind: ServiceAccount, name: broker}]
---
# RBAC cannot say which pods. Without this, whoever may create one may read every secret and volume of its namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: mcpx-run-pods}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, DELETE, CONNECT], resources: [pods, pods/attach]}
  matchConditions:
    - name: by-a-broker
      expression: request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':broker'
  validations:
    - message: a broker may touch only run pods
      expression: request.name.startsWith('mcpx-')
    - message: a run pod has the label app=run, and no token, secret or volume but empty ones
      expression: >-
        request.operation != 'CREATE' ||
        object.metadata.?labels.?app.orValue('') == 'run' && !object.spec.?automountServiceAccountToken.orValue(true) &&
        object.spec.?volumes.orValue([]).all(v, has(v.emptyDir)) &&
        (object.spec.containers + object.spec.?initContainers.orValue([])).all(c,
          !has(c.envFrom) && c.?env.orValue([]).all(e, !has(e.valueFrom)))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: mcpx-run-pods}
spec:
  policyName: mcpx-run-pods
  validationActions: [Deny]
  matchResources:
    namespaceSelector: {matchLabels: {dev.mcpx/brokers: "true"}}
