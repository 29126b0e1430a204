# The server: API, worker and monitor. Build it from the repository's root:
#
#   docker build -f docker/Dockerfile -t registry.example.com/polyaxon-platform .

# Any glibc image with Python 3.11 or later and its venv module.
ARG BASE_IMAGE=docker.io/library/python:3.11-slim

FROM ${BASE_IMAGE} AS build
ARG PIP_INDEX_URL
ARG PIP_CERT
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python3 -m venv /opt/pip && python3 -m venv --without-pip /opt/polyaxon
WORKDIR /source

COPY requirements/base.txt .
RUN /opt/pip/bin/pip --python /opt/polyaxon/bin/python install --quiet --requirement base.txt \
 && cd /opt/polyaxon/lib/python3*/site-packages \
 && find scipy sklearn -name tests -prune -exec rm -r {} + \
 && find django rest_framework -name LC_MESSAGES -not -path '*/en/*' -prune -exec rm -r {} + \
 && rm -r /opt/polyaxon/share plotly/labextension plotly/graph_objs kubernetes/aio

COPY pyproject.toml README.md LICENSE traceml.py ./
COPY polyaxon_client polyaxon_client
COPY polyaxon polyaxon
RUN /opt/pip/bin/pip --python /opt/polyaxon/bin/python install --quiet --no-deps .

FROM ${BASE_IMAGE}
COPY --from=build /opt/polyaxon /opt/polyaxon
RUN echo 'polyaxon:x:10001:10001::/var/lib/polyaxon:/bin/sh' >>/etc/passwd \
 && echo 'polyaxon:x:10001:' >>/etc/group \
 && install --directory --owner 10001 --group 10001 /var/lib/polyaxon
ENV PATH=/opt/polyaxon/bin:/usr/local/bin:/usr/bin:/bin \
    POLYAXON_HOME=/var/lib/polyaxon/home \
    POLYAXON_LOG_FORMAT=json \
    PYTHONUNBUFFERED=1
USER 10001:10001
EXPOSE 8000
ENTRYPOINT ["python", "-m", "polyaxon.server"]
CMD ["api", "--host", "0.0.0.0"]
