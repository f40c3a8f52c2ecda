"""Runs a JSON list of statements in a bare TableEnvironment, and prints what each gives. Arguments: that file, then jars."""

import json
import sys
from pathlib import Path

import jpype

from onceql.flink.distribution import JAVA_HOME, add_opens, flink_jars

library = next(JAVA_HOME.glob("*/server/*jvm.*"))
classpath = [*map(str, flink_jars()), *sys.argv[2:]]
jpype.startJVM(*add_opens(), "-Dlog4j2.level=OFF", jvmpath=str(library), classpath=classpath, convertStrings=True)
settings = jpype.JClass("org.apache.flink.table.api.EnvironmentSettings").inStreamingMode()
flink = jpype.JClass("org.apache.flink.table.api.TableEnvironment").create(settings)
for statement in json.loads(Path(sys.argv[1]).read_text()):
    print(flink.executeSql(statement).collect().next().getField(0))
