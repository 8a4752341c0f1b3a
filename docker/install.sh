#!/bin/sh
# The image's steps, which also run without Docker: install.sh PREFIX, from the repository's root.
# Needs uv, Python and Java. Afterwards PREFIX/bin/cobuy runs with no network.
set -eu
prefix=$1
export COBUY_CACHE="$prefix/cache" NUMBA_CACHE_DIR="$prefix/cache/numba"

uv venv --quiet --allow-existing "$prefix"
uv export --quiet --frozen --no-dev --no-emit-project --output-file "$prefix/requirements.txt"
uv pip install --quiet --compile-bytecode --python "$prefix" --requirement "$prefix/requirements.txt"
uv pip install --quiet --compile-bytecode --python "$prefix" --no-deps .
cp -r jobs conf "$prefix"

# The AWS SDK is too large to send with every job, so it joins Spark's own jars.
"$prefix/bin/python" - "$prefix" <<'PYTHON'
import sys
from pathlib import Path

import pyspark
from cobuy.spark import jars

home = Path(pyspark.__file__).parent
hadoop = next(home.glob("jars/hadoop-client-api-*.jar")).stem.rpartition("-")[2]
for jar in jars.jars(jars.s3(hadoop)):
    (home / "jars" / jar.name).symlink_to(jar)
Path(sys.argv[1], "spark").symlink_to(home)
PYTHON

# One whole run fetches the other jars, compiles the kernels and saves the JVM's classes.
"$prefix/bin/cobuy" demo --out "$prefix/demo" > /dev/null
rm -r "$prefix/demo"
