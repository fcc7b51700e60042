# `make image` writes a like image without Docker.
ARG GO_IMAGE=golang:1.26
FROM --platform=$BUILDPLATFORM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN GOOS=linux GOARCH=$TARGETARCH make build VERSION="$VERSION" \
 && mkdir -p /image/etc/ssl/certs /image/usr/local/bin \
 && mkdir -m 1777 /image/tmp \
 && cp bin/shoal bin/shoal-agent bin/shoal-hub /image/usr/local/bin/ \
 && cp /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ \
 && cp LICENSE /image/ \
 && echo 'shoal:x:65532:65532::/tmp:/sbin/nologin' > /image/etc/passwd

FROM scratch
ARG VERSION=dev
LABEL org.opencontainers.image.title=shoal \
      org.opencontainers.image.version=$VERSION \
      org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /image/ /
ENV PATH=/usr/local/bin
USER 65532:65532
CMD ["shoal"]
