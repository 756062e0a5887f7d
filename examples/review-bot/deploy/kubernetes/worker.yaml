apiVersion: apps/v1
kind: Deployment
metadata: { name: worker }
spec:
  replicas: 2
  selector:
    matchLabels: { app: worker }
  template:
    metadata:
      labels: { app: worker }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: review-bot
          # With no cgroup to hand out, each review's limits are only sampled. Those below are hard, for both together.
          args: [worker, "--listen=0.0.0.0:8080", --workers=2]
          envFrom:
            - configMapRef: { name: review-bot }
            - secretRef: { name: database }
            - secretRef: { name: model }
          ports: [{ name: http, containerPort: 8080 }]
          readinessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 5 }
          resources:
            requests: { cpu: 500m, memory: 2Gi }
            limits: { memory: 8Gi, ephemeral-storage: 8Gi }
          volumeMounts:
            - { name: app-key, mountPath: /run/app-key, readOnly: true }
            - { name: checkouts, mountPath: /tmp }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            readOnlyRootFilesystem: true
      volumes:
        - name: app-key
          secret: { secretName: app-key, defaultMode: 0440 }
        - name: checkouts
          emptyDir: {}
---
# Nothing but the kubelet calls a worker.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: worker }
spec:
  podSelector:
    matchLabels: { app: worker }
  policyTypes: [Ingress]
