"""Flink 1.19, as it differs from 1.20."""

from dataclasses import replace

from onceql.flink.versions import v1_20
from onceql.flink.versions.v1_19.api import Api
from onceql.flink.versions.v1_19.settings import SETTINGS

VERSION = replace(v1_20.VERSION, number="1.19", api=Api(), settings=SETTINGS, takes_state_cache=False)
