"""Finds the back end that a model's settings name."""

from studydb.settings.models import Model
from thinkcost.harness.backends import Backend, Surroundings
from thinkcost.harness.backends.engines import LocalBackend
from thinkcost.harness.backends.server.backend import ServerBackend

_KINDS: dict[str, type[Backend]] = {
    "vllm": LocalBackend,
    "transformers": LocalBackend,
    "openai": ServerBackend,
}


def backend_of(model: Model, around: Surroundings) -> Backend:
    return _KINDS[model.backend](model, around)
