"""Names for the tables in Spark's catalog, so that SQL needs no paths."""

import logging

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from cobuy.errors import CobuyError
from cobuy.store.delta import Table
from cobuy.store.location import Location
from cobuy.tables import SCHEMAS

log = logging.getLogger(__name__)


def register(spark: SparkSession, out: Location, database: str) -> None:
    """Register each table as an external one. A name then follows its table from run to run."""
    prefix = ".".join(f"`{part}`" for part in database.split("."))  # the setting allows only word characters
    problem = f"The run is published, but its tables were not all registered in {database}"
    if "." not in database and spark.conf.get("spark.sql.catalogImplementation") == "in-memory":
        log.warning("This Spark has no metastore, so the names in %s last only for its session", database)
    try:
        spark.sql(f"CREATE DATABASE IF NOT EXISTS {prefix}")
        for table in (table for name in SCHEMAS if (table := Table(out, name)).open()):
            name = f"{prefix}.`{table.name}`"
            if not spark.catalog.tableExists(name):
                spark.catalog.createTable(name, path=table.location.spark, source="delta")
            elif not _points_at(spark, name, table):
                raise CobuyError(
                    f"{problem}: {table.name} is another table there. Drop it, or set publish.database."
                )
    except PySparkException as error:
        raise CobuyError(f"{problem}: {str(error).splitlines()[0]}") from error


def _points_at(spark: SparkSession, name: str, table: Table) -> bool:
    details = {row[0]: row[1] for row in spark.sql(f"DESCRIBE TABLE EXTENDED {name}").collect()}
    return Location.of(details.get("Location", "")) == table.location
