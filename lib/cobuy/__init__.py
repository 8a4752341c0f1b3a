"""cobuy turns a shop's event logs into recommendation tables. The Python API is `cobuy.api`."""
