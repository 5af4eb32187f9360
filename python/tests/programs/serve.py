"""Keeps a Connect server up while the stock program runs as its client, in its own process."""

import os
import subprocess
import sys
from pathlib import Path

from pyspark.sql import SparkSession

variables = {name: value for name, value in os.environ.items() if "GATEWAY" not in name}
client = [sys.executable, Path(__file__).with_name("stock.py"), "remote"]
with SparkSession.builder.getOrCreate():
    subprocess.run(client, env=variables | {"SPARK_REMOTE": sys.argv[1]}, check=True)
