# Postgres, the API and two workers, none with the Docker socket or an added privilege. README.md has the variables.
name: review-bot

x-bot: &bot
  image: review-bot:0.1.0
  build: { context: ../../.., dockerfile: examples/review-bot/deploy/Dockerfile }
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-part: &part
  <<: *bot
  restart: unless-stopped
  secrets: [app-key]
  depends_on: { migrate: { condition: service_completed_successfully } }

x-settings: &settings
  REVIEW_BOT_APP_ID: ${REVIEW_BOT_APP_ID:?}
  REVIEW_BOT_APP_KEY: /run/secrets/app-key
  REVIEW_BOT_DATABASE_URL: postgres://review_bot:${BOT_PASSWORD:?}@postgres/reviews

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_DB: reviews
      POSTGRES_PASSWORD: ${SETUP_PASSWORD:?}
      BOT_PASSWORD: ${BOT_PASSWORD:?}
    volumes:
      - database:/var/lib/postgresql/data
      - ./role.sql:/docker-entrypoint-initdb.d/role.sql:ro
    healthcheck:
      # By TCP, since the server that the image runs while it sets up has only a socket.
      test: [CMD, pg_isready, --host=127.0.0.1]
      interval: 2s
      retries: 60

  migrate:
    <<: *bot
    command: [migrate]
    environment:
      REVIEW_BOT_DATABASE_URL: postgres://postgres:${SETUP_PASSWORD:?}@postgres/reviews
    depends_on: { postgres: { condition: service_healthy } }

  api:
    <<: *part
    command: [api, "--listen=0.0.0.0:8080"]
    ports: ["127.0.0.1:8080:8080"]
    environment:
      <<: *settings
      REVIEW_BOT_WEBHOOK_SECRET: ${REVIEW_BOT_WEBHOOK_SECRET:?}

  worker:
    <<: *part
    # With no cgroup to hand out, each review's limits are only sampled. Those below are hard, for both together.
    command: [worker, --workers=2]
    deploy:
      replicas: 2
      resources: { limits: { memory: 8G, pids: 1024 } }
    stop_grace_period: 30s
    volumes: [/tmp]
    environment:
      <<: *settings
      ANTHROPIC_API_KEY:
      CLAUDE_CODE_OAUTH_TOKEN:
      OPENAI_API_KEY:

  # docker compose run --rm digest
  digest:
    <<: *part
    profiles: [digest]
    restart: "no"
    command: [digest]
    environment: *settings

secrets:
  app-key: { file: "${REVIEW_BOT_APP_KEY:?}" }

volumes:
  database:
