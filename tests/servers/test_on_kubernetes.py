"""The runners' contract on Kubernetes, under the real operator."""

import pytest
from runners.contract import RunnerContract
from runners.places import on_kubernetes


class TestOnKubernetes(RunnerContract):
    @pytest.fixture(scope="class")
    @classmethod
    def place(cls, home):
        with on_kubernetes(home) as place:
            yield place
