ARG BASE=python:3.11-slim

FROM ${BASE} AS build
WORKDIR /source
COPY . .
# Only `moorage up` needs py-rattler, which is nearly a third of the size.
RUN python -m venv /opt/moorage \
    && /opt/moorage/bin/pip install --no-cache-dir --constraint constraints.txt . \
    && /opt/moorage/bin/pip uninstall --yes pip setuptools py-rattler

FROM ${BASE}
COPY --from=build /opt/moorage /opt/moorage
ENV PATH=/opt/moorage/bin:$PATH
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
EXPOSE 9080 9089
ENTRYPOINT ["moorage"]
CMD ["--help"]
