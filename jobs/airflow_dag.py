"""The nightly run as an Airflow 3 DAG, with one spark-submit per stage.

It needs the Spark provider, a connection named cobuy_spark, and these variables in Airflow's environment:

    COBUY_EVENTS    the logs; a Jinja template, such as s3://shop/events/{{ macros.ds_add(ds, -1) }}.csv
    COBUY_OUT       where the tables go
    COBUY_ITEMS     the catalog (optional)
    COBUY_CONFIG    a TOML file of settings (optional)
    COBUY_SCHEDULE  a cron expression, in UTC (optional)
    COBUY_JOBS      the folder of the stages' scripts, if this file was copied out of it
"""

import os
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG, Asset, get_current_context, task

STAGES = ("ingest", "graph", "similarity", "recommend", "evaluate", "publish")
JOBS = Path(os.environ.get("COBUY_JOBS") or Path(__file__).parent)
OUT = os.environ["COBUY_OUT"]

# A run that is triggered by hand may have no logical date.
MOMENT = "(dag_run.logical_date or dag_run.run_after)"
# Airflow then leaves `ds` and `ds_nodash` undefined.
DAY = f"{{% set ds = {MOMENT}.strftime('%Y-%m-%d') %}}{{% set ds_nodash = ds.replace('-', '') %}}"
ITEMS = os.environ.get("COBUY_ITEMS")
FLAGS = {
    "--events": DAY + os.environ["COBUY_EVENTS"],
    "--items": ITEMS and DAY + ITEMS,
    "--config": os.environ.get("COBUY_CONFIG"),
    "--out": OUT,
    "--run-id": f"{{{{ {MOMENT}.strftime('%Y%m%dT%H%M%S') }}}}",
    "--as-of": f"{{{{ {MOMENT}.isoformat() }}}}",
}


@task.sensor(mode="reschedule", poke_interval=30)
def wait_for_earlier_runs() -> bool:
    """A backfill ignores the DAG's `max_active_runs` and starts ten runs, but an OUT takes one writer."""
    return get_current_context()["ti"].get_previous_dagrun(state="running") is None


with DAG(
    "cobuy",
    schedule=os.environ.get("COBUY_SCHEDULE", "0 3 * * *"),
    start_date=datetime(2000, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    default_args={"retries": 2},
    doc_md=__doc__,
) as dag:
    tasks = [
        SparkSubmitOperator(
            task_id=stage,
            name=f"cobuy {stage}",
            conn_id="cobuy_spark",
            durable=False,  # YARN's cluster mode refuses the default, and a stage is safe to submit again
            application=str(JOBS / f"{stage}.py"),
            application_args=[word for flag, value in FLAGS.items() if value for word in (flag, value)],
            outlets=[Asset(name="cobuy_tables", uri=OUT)] if stage == "publish" else [],
        )
        for stage in STAGES
    ]
    for before, after in pairwise([wait_for_earlier_runs(), *tasks]):
        before >> after
