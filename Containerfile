# docker build -f Containerfile -t everflame .      or      buildah build -t everflame .
# The base must be Debian 12 on x86-64, with apt.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
WORKDIR /src
# The packages come first, so that their layer outlives a change to the sources.
COPY scripts/lib/packages.sh scripts/lib/
RUN bash -ec 'source scripts/lib/packages.sh; install_packages "${build_packages[@]}"'
COPY . .
RUN scripts/build
# The packages of the libraries that the program links, so that no second list has to be kept.
RUN bash -eo pipefail -c 'for library in $(objdump -p build/everflame | sed -n "s/^ *NEEDED *//p"); do \
      dpkg-query --search "*/x86_64-linux-gnu/$library" | cut -d: -f1; done | sort -u >runtime-packages'

FROM ${BASE}
# Debug files here name the frames of every container that has the same build of that library.
ARG DEBUG_PACKAGES=libc6-dbg
COPY --from=build /src/runtime-packages /usr/share/doc/everflame/
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive xargs -a /usr/share/doc/everflame/runtime-packages \
      apt-get install -y -qq --no-install-recommends ca-certificates ${DEBUG_PACKAGES} \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/*.bin /var/cache/apt/archives/*.deb
COPY LICENSE /usr/share/doc/everflame/
COPY --from=build /src/build/everflame /usr/local/bin/
RUN everflame --version

LABEL org.opencontainers.image.title="Everflame" \
      org.opencontainers.image.description="An eBPF continuous profiler for JVM and native processes" \
      org.opencontainers.image.licenses="Apache-2.0"
EXPOSE 7979
ENTRYPOINT ["everflame"]
CMD ["agent"]
