# From the project's root:  docker build -f containers/Dockerfile -t bids-sgimme .
ARG BASE=docker.io/library/debian:bookworm-20250520-slim

FROM ${BASE} AS python
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3 \
    && rm -rf /var/lib/apt/lists/*

FROM python AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv
COPY . /source
RUN sh /source/containers/install.sh

FROM python
COPY --from=build /opt/bids-sgimme /opt/bids-sgimme
# The last two keep Apptainer, which mounts the user's home, from loading packages from there.
ENV PATH=/opt/bids-sgimme/bin:/usr/bin:/bin \
    LANG=C.UTF-8 \
    NIPYPE_NO_ET=1 \
    ORT_DISABLE_TELEMETRY=1 \
    SGIMME_KERNELS=/opt/bids-sgimme/kernels \
    PYTHONNOUSERSITE=1 \
    PYTHONPATH=
# The only place written besides the output. As a volume it stays writable under --read-only.
VOLUME /tmp
WORKDIR /tmp
USER 65534:65534
LABEL org.opencontainers.image.title=bids-sgimme org.opencontainers.image.licenses=Apache-2.0
ENTRYPOINT ["bids-sgimme"]
