import pytest

pytest.register_assert_rewrite("tests.webexp.prolific.world")
