# From the top of the checkout: docker build -f deploy/container/Dockerfile -t tailrace .
FROM debian:bookworm-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl
WORKDIR /source
COPY . .
RUN ./dev package && mkdir /opt/tailrace && tar -C /opt/tailrace --strip-components=1 -xzf dist/*.tar.gz

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/tailrace tailrace \
    && install -d -o tailrace -g tailrace /var/lib/tailrace /var/cache/tailrace \
    && ln -s /opt/tailrace/bin/tailrace /usr/bin/tailrace
COPY --from=build /opt/tailrace /opt/tailrace
ENV XDG_CACHE_HOME=/var/cache
USER 10001:10001
WORKDIR /var/lib/tailrace
VOLUME /var/lib/tailrace /var/cache/tailrace
EXPOSE 9464
HEALTHCHECK --interval=10s --timeout=5s CMD ["curl", "-fsS", "http://127.0.0.1:9464/healthz"]
ENTRYPOINT ["tailrace"]
CMD ["run", "/etc/tailrace/pipeline.yaml", "--http", "0.0.0.0:9464", "--log-format", "json"]
