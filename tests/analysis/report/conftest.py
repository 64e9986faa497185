from tests.harness.conftest import router, tokenizers
from tests.webexp.prolific.conftest import prolific

__all__ = ["prolific", "router", "tokenizers"]
