"""One project and one suite, for each kind of runner."""

import pytest

pytest.register_assert_rewrite("runners.contract", "runners.places", "runners.shop")
