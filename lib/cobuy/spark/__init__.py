"""The Spark session, its jars, and the differences between Spark versions."""
