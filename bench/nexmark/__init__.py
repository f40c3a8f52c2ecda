"""Nexmark from Kafka: with Flink's defaults, with the settings that Nexmark recommends, and as onceql tunes it."""

import sys
from pathlib import Path

from bench.nexmark.comparison import measure

__all__ = ["measure"]

sys.path.append(str(Path(__file__).parent))  # where onceql finds the entry point of the connector `digest`
