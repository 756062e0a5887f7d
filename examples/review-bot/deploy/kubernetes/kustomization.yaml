# The bot, for a Postgres that you run. ../README.md has the secrets to make first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: review-bot
resources: [namespace.yaml, migrate.yaml, api.yaml, worker.yaml, digest.yaml]

images:
  - name: review-bot
    newName: registry.example/review-bot
    newTag: 0.1.0

configMapGenerator:
  - name: review-bot
    literals:
      - REVIEW_BOT_APP_ID=12345
      - REVIEW_BOT_APP_KEY=/run/app-key/app.pem
