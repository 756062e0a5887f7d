# An image that holds fumehood, and runs it as an ordinary user with Docker's default settings:
#
#   docker build -t fumehood -f docker/fumehood.Dockerfile .
#   docker run --rm -it --user "$(id -u):$(id -g)" --volume "$PWD:/workspace" fumehood run -- make test
#
# BASE supplies the programs that commands run. It must be Debian 12 or later, or a relative of it.
ARG BUILDER=rust:1.95-bookworm
ARG BASE=debian:bookworm-slim

FROM $BUILDER AS build
COPY . /source
RUN cargo install --locked --path /source/crates/cli --root /installed

FROM $BASE
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl git make \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -m 1777 /home/fumehood /workspace
COPY --from=build /installed/bin/fumehood /usr/local/bin/

# A number, so that Kubernetes can tell that it is not root. Any other user will do too.
USER 65532:65532
ENV HOME=/home/fumehood
WORKDIR /workspace
ENTRYPOINT ["fumehood"]
CMD ["doctor"]
