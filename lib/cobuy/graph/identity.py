"""Who is who: a person's anonymous ids, email and customer id become one user.

Two customers are never merged, whatever device or email they share.
"""

from graphframes import GraphFrame
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from cobuy.spark.steps import labeled
from cobuy.tables import ANONYMOUS, EMAIL, USER

ALIAS = "alias"
# An id's role. One that has several takes the first: a shop's customer column may hold emails.
_EMAIL, _CUSTOMER, _DEVICE = range(3)


def is_link() -> Column:
    """Whether an event names two ids."""
    return (F.col(EMAIL) != F.col(USER)) | (F.col(ANONYMOUS) != F.col(USER))


def user_aliases(events: DataFrame) -> DataFrame:
    """(alias, user_id) for each id that stands for another: its person's customer id, or else their email."""
    # Nothing here is written to OUT: local checkpoints lie in Spark's scratch space, and end with the job.
    with labeled(events.sparkSession, "identity"):
        links = _unshared(_links(events).localCheckpoint()).localCheckpoint()
        # Most links are of a device to its only user. They join nobody, so they just follow that user.
        is_leaf = (F.col("alias_role") == _DEVICE) & F.col("is_certain")
        joining = links.where(~is_leaf)
        ids = joining.select(F.explode(F.array(ALIAS, USER)).alias("id")).distinct()
        edges = joining.select(F.col(ALIAS).alias("src"), F.col(USER).alias("dst"))
        # People's components are shallow. On those, GraphX is ten times as fast as the default algorithm.
        components = GraphFrame(ids, edges).connectedComponents(algorithm="graphx")
        merged = _merged(joining.join(components.withColumnRenamed("id", ALIAS), ALIAS, "inner"))
        leaves = by_person(links.where(is_leaf).select(ALIAS, USER), merged)
        aliases = merged.union(leaves).localCheckpoint()
        components.unpersist()
    return aliases


def by_person(events: DataFrame, aliases: DataFrame) -> DataFrame:
    """The rows, each under its person's `user_id`. `aliases` has the columns of `user_aliases`."""
    people = aliases.select(F.col(ALIAS).alias(USER), F.col(USER).alias("person"))
    return (
        events.join(people, USER, "left").withColumn(USER, F.coalesce("person", USER)).select(*events.columns)
    )


def _links(events: DataFrame) -> DataFrame:
    """(alias, alias_role, user_id, role) for each weaker id that an event names beside a stronger one."""
    named = events.select(USER, EMAIL, ANONYMOUS).where(F.col(USER).isNotNull()).distinct()
    own_role = F.when(F.col(USER) == F.col(ANONYMOUS), _DEVICE).otherwise(_CUSTOMER)
    ids = [
        F.struct(F.col(name).alias(ALIAS), F.lit(role).alias("role"))
        for name, role in ((USER, own_role), (EMAIL, _EMAIL), (ANONYMOUS, _DEVICE))
    ]
    mentions = named.select(USER, F.inline(F.array(*ids))).where(F.col(ALIAS).isNotNull())
    roles = mentions.groupBy(ALIAS).agg(F.min("role").alias("role"))
    links = (
        mentions.select(ALIAS, USER)
        .where(F.col(ALIAS) != F.col(USER))
        .distinct()
        .join(roles.toDF(ALIAS, "alias_role"), ALIAS, "inner")
        .join(roles.toDF(USER, "role"), USER, "inner")
    )
    return links.where((F.col("alias_role") != _CUSTOMER) & (F.col("alias_role") != F.col("role")))


def _unshared(links: DataFrame) -> DataFrame:
    """The links of ids that only one person may have used. One that `is_certain` is its alias's only link."""
    alias = Window.partitionBy(ALIAS)
    emails = links.where(F.col("alias_role") == _EMAIL).withColumn(
        "is_certain", F.count("*").over(alias) == 1
    )
    emails = emails.where("is_certain")

    owners = emails.select(F.col(ALIAS).alias(USER), F.col(USER).alias("owner"))
    devices = links.where(F.col("alias_role") == _DEVICE).join(owners, USER, "left")
    devices = devices.select(
        ALIAS,
        "alias_role",
        F.coalesce("owner", USER).alias(USER),
        F.when(F.col("owner").isNotNull(), _CUSTOMER).otherwise(F.col("role")).alias("role"),
    ).distinct()
    # One email and one customer on a device may be a guest who then opened an account.
    most_of_one_role = F.greatest(
        *(F.count_if(F.col("role") == role).over(alias) for role in (_EMAIL, _CUSTOMER))
    )
    devices = devices.withColumns(
        {"is_shared": most_of_one_role > 1, "is_certain": F.count("*").over(alias) == 1}
    )
    return emails.unionByName(devices.where(~F.col("is_shared")).drop("is_shared"))


def _merged(links: DataFrame) -> DataFrame:
    """A `component` is one person, unless it holds two customers, or emails that no customer id ties together.

    Then only its certain links count.
    """
    is_customer, has_email = (
        F.col("role") == _CUSTOMER,
        (F.col("role") == _EMAIL) | (F.col("alias_role") == _EMAIL),
    )

    def at_most_one(user: Column) -> Column:
        component = Window.partitionBy("component")
        return F.min(user).over(component).eqNullSafe(F.max(user).over(component))

    customer, addressee = F.when(is_customer, F.col(USER)), F.when(has_email, F.col(USER))
    strongest = F.coalesce(
        *(F.min(each).over(Window.partitionBy("component")) for each in (customer, addressee))
    )
    people = links.withColumn("person", F.when(at_most_one(customer) & at_most_one(addressee), strongest))
    people = people.withColumn("person", F.coalesce("person", F.when(F.col("is_certain"), F.col(USER))))
    pairs = people.select(F.explode(F.array(ALIAS, USER)).alias(ALIAS), F.col("person").alias(USER))
    return pairs.where(F.col(ALIAS) != F.col(USER)).distinct()
