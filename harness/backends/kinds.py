"""Finds the back end that a model's settings name."""

from pathlib import Path

from studydb.settings.models import Model
from thinkcost.harness.backends import Backend, Env, Note
from thinkcost.harness.backends.engines import LocalBackend
from thinkcost.harness.backends.server.backend import ServerBackend

_KINDS: dict[str, type[Backend]] = {
    "vllm": LocalBackend,
    "transformers": LocalBackend,
    "openai": ServerBackend,
}


def backend_of(model: Model, folder: Path, env: Env, note: Note = lambda _: None) -> Backend:
    return _KINDS[model.backend](model, folder, env, note)
