# From the repository's root: docker build -f deploy/Dockerfile -t spanline:0.1.0 .
FROM debian:13-slim AS build
WORKDIR /src
COPY deploy/install-packages.sh deploy/
RUN deploy/install-packages.sh dpkg-dev file
COPY . .
RUN cmake -S . -B /build -G Ninja \
 && cmake --build /build \
 && cpack --config /build/CPackConfig.cmake -G DEB -B /packages

FROM debian:13-slim
COPY --from=build /packages/*.deb /tmp/
# The user comes before the package, so that its number is the one that the manifests name.
RUN groupadd --gid 10001 spanline \
 && useradd --uid 10001 --gid 10001 --home-dir /var/lib/spanline --shell /usr/sbin/nologin spanline \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends /tmp/*.deb \
 && rm -rf /tmp/*.deb /var/lib/apt/lists/*
USER 10001:10001
EXPOSE 8083
ENTRYPOINT ["spanline"]
CMD ["run", "/etc/spanline/spanline.conf"]
