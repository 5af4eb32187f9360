"""The installed jar on each JDK that JDKS names. Nothing may print but the program."""

import os
import re
import shutil
from functools import cache

import pytest

from user import CHECKOUT, HERE, MAIN_JOB_PRINTS, path_with, run, snippet

JDKS = [CHECKOUT / home for home in os.environ["JDKS"].split()]


@cache
def version_of(jdk):
    return int(re.search(r"\d+", run([jdk / "bin" / "java", "--full-version"], HERE))[0])


pytestmark = pytest.mark.parametrize("jdk", JDKS, ids=version_of)


@pytest.fixture(scope="module")
def app(jar, tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    shutil.copy(jar, folder / "firesteel.jar")
    (folder / "module-info.java").write_text(snippet("Module path", "java"))
    command = ["javac", "--release", "11", "-p", "firesteel.jar", "-d", "classes"]
    run([*command, "module-info.java", HERE / "MainJob.java"], folder)
    run("jar --create --file app.jar -C classes .", folder)
    return folder


@pytest.mark.parametrize("way", ["Class path", "Module path"])
def test_the_main_job(jdk, app, way):
    command = snippet(way)
    if version_of(jdk) < 17:
        command = re.sub(r"--enable-native-access=\S+", "", command)
    assert run(command, app, PATH=path_with(jdk / "bin")) == MAIN_JOB_PRINTS


def test_the_command_line_and_the_agent_need_no_flag(jdk, app):
    command = [jdk / "bin" / "java", "-javaagent:firesteel.jar", "-jar", "firesteel.jar", "info"]
    output = run(command, app)
    assert f"Java: {version_of(jdk)}" in output
    assert "WARNING" not in output
