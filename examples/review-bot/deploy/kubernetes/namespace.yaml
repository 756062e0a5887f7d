apiVersion: v1
kind: Namespace
metadata:
  name: review-bot
  labels: { pod-security.kubernetes.io/enforce: restricted }
