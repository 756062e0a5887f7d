# An image for `fumehood agent NAME --backend docker --image fumehood-agent`:
#
#   docker build -t fumehood-agent -f docker/agent.Dockerfile docker
#
# fumehood supplies the user, the home and the entry point. Install tools outside the home, because a
# private directory is mounted over it. Declare no VOLUME: it would be writable, with no limit on its size.
ARG BASE=node:24-bookworm-slim
FROM $BASE

RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        build-essential ca-certificates curl git openssh-client python3 python3-venv ripgrep \
    && rm -rf /var/lib/apt/lists/*

# docs/agents.md names the versions that the profiles were verified with.
ARG AGENTS="@anthropic-ai/claude-code @openai/codex opencode-ai"
RUN echo "$AGENTS" | xargs -r npm install --global && npm cache clean --force
