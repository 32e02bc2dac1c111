# Build from the repository's root: docker build --file docker/Dockerfile --tag rienda .
FROM python:3.11-slim AS build
ARG EXTRAS=s3,models,mcp
COPY . /source
RUN python -m venv /opt/rienda \
 && /opt/rienda/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[${EXTRAS}]"

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --home-dir /var/lib/rienda --shell /usr/sbin/nologin rienda \
 && install --directory --owner rienda --group rienda --mode 0700 /var/lib/rienda
COPY --from=build /opt/rienda /opt/rienda
ENV PATH=/opt/rienda/bin:$PATH \
    RIENDA_HOME=/var/lib/rienda
USER 10001:10001
WORKDIR /var/lib/rienda
VOLUME /var/lib/rienda
EXPOSE 8000
ENTRYPOINT ["rienda"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
