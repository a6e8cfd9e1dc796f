# Any glibc image with Python 3.11 or later and venv. The CEL runtime has no wheels for Alpine.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY deploy deploy
COPY policies policies
COPY webhook webhook
RUN python3 -m venv /opt/trimtab \
    && /opt/trimtab/bin/pip install --no-cache-dir --constraint constraints.txt . \
    && /opt/trimtab/bin/pip uninstall --yes pip setuptools

FROM ${BASE}
COPY --from=build /opt/trimtab /opt/trimtab
# A number, so that the kubelet can tell that it is not root.
USER 65532:65532
EXPOSE 10250
ENTRYPOINT ["/opt/trimtab/bin/trimtab"]
CMD ["serve", "--managed", "--port=10250"]
