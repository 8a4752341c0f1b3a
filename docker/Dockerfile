# Build from the repository's root: docker build -f docker/Dockerfile -t cobuy .
FROM python:3.11-slim-bookworm AS base

# Debian drops superseded versions, so a pin here would soon fail to build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openjdk-17-jre-headless procps tini \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir uv==0.14.0 \
    && useradd --uid 1000 --create-home cobuy \
    && install -d -o cobuy -g cobuy /opt/cobuy /opt/airflow /data

USER 1000
ENV UV_NO_CACHE=1
WORKDIR /home/cobuy/source
COPY --chown=1000:1000 . .
RUN docker/install.sh /opt/cobuy

ENV PATH=/opt/cobuy/bin:$PATH \
    SPARK_HOME=/opt/cobuy/spark \
    PYSPARK_PYTHON=/opt/cobuy/bin/python \
    COBUY_CACHE=/opt/cobuy/cache \
    NUMBA_CACHE_DIR=/opt/cobuy/cache/numba
WORKDIR /data

# Airflow has an environment of its own, since it and its Spark provider pin other libraries.
FROM base AS airflow
RUN uv venv /opt/airflow \
    && uv pip install --python /opt/airflow --requirement /home/cobuy/source/docker/airflow.txt
# It comes last on PATH, so that spark-submit stays cobuy's.
ENV PATH=$PATH:/opt/airflow/bin \
    AIRFLOW_HOME=/data/airflow \
    AIRFLOW__CORE__DAGS_FOLDER=/opt/cobuy/jobs \
    AIRFLOW__CORE__LOAD_EXAMPLES=false
ENTRYPOINT ["tini", "--", "airflow"]
CMD ["standalone"]

FROM base AS cobuy
ENTRYPOINT ["tini", "--", "cobuy"]
CMD ["--help"]
