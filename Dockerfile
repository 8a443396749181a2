# The toolchain must have glibc: musl's small thread stacks are not enough for the SQL parser.
ARG GO_IMAGE=golang:1.27-bookworm
# The base supplies only a shell, for CMD-SHELL health checks and init scripts.
ARG BASE_IMAGE=busybox:1.37

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=1 go build -trimpath -buildvcs=false -tags osusergo,netgo \
      -ldflags '-s -w -linkmode external -extldflags -static -X main.defaultDataDir=/var/lib/postgresql/data' \
      -o /out/bin/coppice ./cmd/coppice
# The binary acts on the name that it is called by. The directories are world-writable, so that --user works.
RUN cd /out \
 && for name in docker-entrypoint.sh postgres pg_isready psql; do ln -s coppice bin/$name; done \
 && mkdir -p etc init lib/postgresql/data run/postgresql \
 && chmod 1777 lib/postgresql lib/postgresql/data run/postgresql \
 && printf 'root:x:0:0::/root:/bin/sh\npostgres:x:999:999::/var/lib/postgresql:/bin/sh\n' > etc/passwd \
 && printf 'root:x:0:\npostgres:x:999:\n' > etc/group

FROM ${BASE_IMAGE}
COPY --from=build /out/bin/ /usr/local/bin/
COPY --from=build /out/etc/ /etc/
COPY --from=build /out/init/ /docker-entrypoint-initdb.d/
COPY --from=build --chown=999:999 /out/lib/ /var/lib/
COPY --from=build --chown=999:999 /out/run/ /var/run/
ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    COPPICE_LISTEN=:5432 \
    COPPICE_SOCKET_DIR=/var/run/postgresql \
    COPPICE_INIT=/docker-entrypoint-initdb.d
USER 999:999
# The parent of the data directory, so that a volume mounted at either of the two keeps the data.
VOLUME /var/lib/postgresql
EXPOSE 5432
HEALTHCHECK --interval=2s --timeout=5s --start-period=5m CMD ["coppice", "ready"]
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["postgres"]
