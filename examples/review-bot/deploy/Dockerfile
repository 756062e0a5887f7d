# One image for every part of the bot. From the repository's root:
#
#   docker build -t review-bot:0.1.0 -f examples/review-bot/deploy/Dockerfile .
FROM rust:1.95-bookworm AS build
COPY . /source
RUN cargo install --locked --path /source/examples/review-bot --root /built

FROM node:24-bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git ripgrep tini \
    && rm -rf /var/lib/apt/lists/*
# docs/agents.md names the versions that the profiles were verified with.
ARG AGENTS="@anthropic-ai/claude-code @openai/codex"
RUN echo "$AGENTS" | xargs -r npm install --global && npm cache clean --force
COPY --from=build /built/bin/review-bot /usr/local/bin/
USER 65532:65532
# tini reaps the helpers of a git that was killed.
ENTRYPOINT ["tini", "--", "review-bot"]
