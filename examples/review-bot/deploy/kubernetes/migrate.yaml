# Only this gets the set-up account. The other pods exit, and are started again, until it has run.
apiVersion: batch/v1
kind: Job
metadata: { name: migrate }
spec:
  # A job cannot be changed, so it must be gone before the next `kubectl apply`.
  ttlSecondsAfterFinished: 300
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      restartPolicy: OnFailure
      containers:
        - name: migrate
          image: review-bot
          args: [migrate]
          envFrom:
            - secretRef: { name: database-setup }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            readOnlyRootFilesystem: true
