"""Each test runs a whole program on an installed Spark, and reads what it and its JVM print."""

import os
import subprocess
import sys
from pathlib import Path

import pyspark
import pytest

PROGRAMS = Path(__file__).with_name("programs")
SPARK_HOME = Path(pyspark.__file__).parent
SETTINGS = [
    "spark.ui.enabled=false",
    "spark.driver.host=127.0.0.1",
    "spark.sql.shuffle.partitions=2",
    "spark.executor.memory=700m",
    "spark.executor.extraJavaOptions=-XX:TieredStopAtLevel=1",
]


@pytest.fixture
def submit(tmp_path):
    def run(program, *arguments, master="local[2]", options=(), java_options=""):
        log = f"-Dlog4j2.configurationFile={PROGRAMS / 'log4j2.properties'}"
        command = [SPARK_HOME / "bin" / "spark-submit", "--master", master, *options]
        command += ["--driver-java-options", f"-XX:TieredStopAtLevel=1 {log} {java_options}"]
        command += [part for setting in SETTINGS for part in ("--conf", setting)]
        # local-cluster makes its work folder in the home, and looks there for RELEASE.
        home = tmp_path / "home"
        home.mkdir(exist_ok=True)
        (home / "RELEASE").touch()
        for part in {"bin", "jars", "python"} - set(os.listdir(home)):
            (home / part).symlink_to(SPARK_HOME / part)
        scala = next((home / "jars").glob("scala-library-*")).name.split("-")[2][:4]
        variables = {
            "SPARK_HOME": str(home),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_SCALA_VERSION": scala,
            "PYSPARK_PYTHON": sys.executable,
        }
        done = subprocess.run(
            [*command, PROGRAMS / program, *arguments],
            cwd=tmp_path,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=200,
        )
        assert done.returncode == 0, done.stdout[-6000:]
        return done.stdout

    return run
