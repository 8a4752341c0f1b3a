# A small cluster to try cobuy on: a Spark master, two workers, S3 and Airflow.
#
#   export LOGS=/folder/of/exports S3_SECRET=$(openssl rand -hex 16)
#   docker compose -f docker/compose.yaml up --build
#   docker compose -f docker/compose.yaml run --rm cobuy show runs --out s3://shop/recommendations
name: cobuy

x-environment: &environment
  AWS_ACCESS_KEY_ID: cobuy
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?choose a secret for the S3 server}
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_REGION: us-east-1

x-logs: &logs ${LOGS:?name the folder that holds the event logs}:/logs:ro

x-cobuy: &cobuy
  build: { context: .., dockerfile: docker/Dockerfile, target: cobuy }
  environment: *environment
  volumes: [*logs]

services:
  cobuy:
    <<: *cobuy
    profiles: [tools]

  master:
    <<: *cobuy
    entrypoint: [tini, --, spark-class, org.apache.spark.deploy.master.Master]
    command: [--host, master]
    ports: ["127.0.0.1:8081:8080"]

  worker:
    <<: *cobuy
    entrypoint: [tini, --, spark-class, org.apache.spark.deploy.worker.Worker]
    command: [--cores, "2", --memory, 2g, --work-dir, /data/work, "spark://master:7077"]
    depends_on: [master]
    deploy: { replicas: 2 }

  s3:
    image: chrislusf/seaweedfs:4.18
    command: [server, -s3, -dir=/data, -ip=s3, -ip.bind=0.0.0.0, -master.volumeSizeLimitMB=1024]
    environment: *environment # the server takes its one identity from the AWS variables
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      retries: 24

  bucket:
    image: chrislusf/seaweedfs:4.18
    entrypoint: [sh, -c, "echo 's3.bucket.create -name shop' | weed shell -master s3:9333"]
    depends_on:
      s3: { condition: service_healthy }

  airflow:
    build: { context: .., dockerfile: docker/Dockerfile, target: airflow }
    hostname: airflow # the driver runs here, and the executors call it by this name
    environment:
      <<: *environment
      AIRFLOW_CONN_COBUY_SPARK: '{"conn_type": "spark", "host": "spark://master", "port": 7077}'
      COBUY_EVENTS: /logs
      COBUY_OUT: s3://shop/recommendations
    volumes: [*logs, "airflow:/data"]
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      worker: { condition: service_started }
      bucket: { condition: service_completed_successfully }

volumes:
  s3:
  airflow:
