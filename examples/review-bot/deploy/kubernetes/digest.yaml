# Daily, so that a failed one is tried again. An installation gets at most one a week.
apiVersion: batch/v1
kind: CronJob
metadata: { name: digest }
spec:
  schedule: "17 6 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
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
          restartPolicy: Never
          containers:
            - name: digest
              image: review-bot
              args: [digest]
              envFrom:
                - configMapRef: { name: review-bot }
                - secretRef: { name: database }
              resources:
                requests: { cpu: 100m, memory: 128Mi }
                limits: { memory: 1Gi }
              volumeMounts:
                - { name: app-key, mountPath: /run/app-key, readOnly: true }
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: { drop: [ALL] }
                readOnlyRootFilesystem: true
          volumes:
            - name: app-key
              secret: { secretName: app-key, defaultMode: 0440 }
