# From the repository's root:
#   docker build -f pipelines/docker/Dockerfile --build-arg VERSION="$(git describe --tags --always)" -t tofuseal .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w -X main.release=$VERSION" -o /tofuseal ./cmd/tofuseal

# git is for reading the default branch; bash, jq and GNU coreutils are for the ready-made jobs.
FROM debian:stable-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git jq openssh-client \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 65532 --create-home tofuseal
COPY --from=build /tofuseal /usr/local/bin/tofuseal
USER 65532
WORKDIR /work
ENTRYPOINT ["tofuseal"]
