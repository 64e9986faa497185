"""The transformers back end's two kinds of batch, against each model's own forward pass."""

import random
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import pytest

pytestmark = pytest.mark.usefixtures("one_thread")

WINDOW = {"sliding_window": 5, "use_sliding_window": True}
MIXED = WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}
PACKED = {
    "llama": {},
    "mistral": WINDOW,
    "qwen2": MIXED,
    "qwen3": MIXED,
    "qwen3_moe": {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16} | WINDOW,
    "smollm3": MIXED | {"no_rope_layers": [1, 0]},
    "gemma3_text": MIXED,
}
PADDED = {
    "llama": {},
    "mistral": WINDOW,
    "gpt_oss": MIXED | {"num_local_experts": 4, "num_experts_per_tok": 2},
    "gpt2": {},
}


class Row:
    """As much of a draft as a batch looks at."""

    def __init__(self, prompt_ids, wanted):
        self.prompt_ids, self.wanted, self.ids, self.logits = prompt_ids, wanted, [], []

    def __len__(self):
        return len(self.prompt_ids) + len(self.ids)


def make_network(architecture, settings):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "hidden_size": 32, "intermediate_size": 32, "head_dim": 8}
    heads = {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
    tokens = {"pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 0, "initializer_range": 0.2}
    config = AutoConfig.for_model(architecture, **sizes, **heads, **tokens, **settings)
    return AutoModelForCausalLM.from_config(config).eval()


def make_rows():
    """Their prompts share a start, and the last is the first again."""
    chance = random.Random(0)
    prompts = [[1, 2, 3, 4, 5, 6, 7, *chance.choices(range(50), k=n)] for n in (1, 9, 4, 14)]
    return [Row(ids, chance.randint(20, 30)) for ids in [*prompts, [9], prompts[0]]]


def write(batch, rows):
    """Gives whether a row was put back, and whether one joined rows that were under way."""
    import torch

    waiting, was_put_back, has_joined = deque(rows), False, False
    with torch.inference_mode():
        while waiting or batch.rows:
            due, logits = batch.step(waiting)
            was_put_back |= any(row.ids for row in waiting)
            has_joined |= {bool(row.ids) for row in due} == {True, False}
            for row, own in zip(due, logits, strict=True):
                row.logits.append(own)
                row.ids.append(int(own.argmax()))
                if len(row.ids) == row.wanted:
                    batch.remove(row)
    return was_put_back, has_joined


def assert_as_alone(network, rows):
    import torch

    for row in rows:
        alone = network(torch.tensor([row.prompt_ids + row.ids[:-1]])).logits[0, -row.wanted :]
        torch.testing.assert_close(torch.stack(row.logits), alone, atol=1e-4, rtol=1e-4)


@pytest.fixture
def packed(monkeypatch):
    """With steps and caches so small that short rows outgrow them."""
    from thinkcost.harness.backends.transformers import packed

    monkeypatch.setattr(packed, "BLOCK", 3)
    monkeypatch.setattr(packed, "STEP_TOKENS", 6)
    monkeypatch.setattr(packed, "GROWTH", 3)
    return packed


@pytest.mark.parametrize("architecture", PACKED)
def test_a_packed_batch_computes_what_the_model_computes_alone(packed, architecture):
    assert set(PACKED) == set(packed.ARCHITECTURES)
    rows, network = make_rows(), make_network(architecture, PACKED[architecture])
    assert packed.suits(network)
    assert write(packed.PackedBatch(network, cache_tokens=70), rows) == (True, True)
    assert_as_alone(make_network(architecture, PACKED[architecture]), rows)


@pytest.mark.parametrize("architecture", PADDED)
def test_a_padded_batch_computes_what_the_model_computes_alone(architecture):
    from thinkcost.harness.backends.transformers.padded import PaddedBatch

    rows, network = make_rows(), make_network(architecture, PADDED[architecture])
    was_put_back, _ = write(PaddedBatch(network, cache_tokens=90), rows)
    assert was_put_back
    assert_as_alone(network, rows)


@pytest.mark.parametrize("calls", [1, 2, 7])
def test_small_calls_get_one_thread_each_and_leave_torch_its_own(packed, calls):
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        numbered = [lambda n=n: (n, torch.get_num_threads()) for n in range(calls)]
        assert packed.run_all(numbered) == [(n, 1) for n in range(calls)]
        with ThreadPoolExecutor() as later:
            assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)


def test_in_bfloat16_a_packed_row_is_near_to_float32_and_the_same_in_any_batch(packed):
    import torch

    batch = packed.PackedBatch(make_network("llama", {}).bfloat16(), cache_tokens=70)
    together, alone, exact = make_rows(), make_rows(), make_network("llama", {})
    write(batch, together)
    for row, other in zip(alone, together, strict=True):
        write(batch, [row])
        first = exact(torch.tensor([row.prompt_ids])).logits[0, -1]
        torch.testing.assert_close(row.logits[0].float(), first, atol=0.15, rtol=0)
        if packed.cpu_has_bfloat16():  # elsewhere bfloat16 is only a way to save memory
            assert torch.equal(torch.stack(row.logits), torch.stack(other.logits))


@pytest.mark.parametrize(
    ("memory", "is_fast", "saved", "chosen"),
    [
        (10**9, False, "bfloat16", "float32"),
        (10**9, True, "bfloat16", "bfloat16"),
        (10**9, True, "float32", "float32"),
        (10**5, False, "bfloat16", "bfloat16"),
        (10**5, False, "float16", "float16"),
        (10**5, False, "float32", "bfloat16"),
    ],
)
def test_the_precision_fits_the_machine(tmp_path, monkeypatch, memory, is_fast, saved, chosen):
    import torch

    from studydb.settings.models import Model
    from thinkcost.harness.backends.transformers import loading

    make_network("llama", {}).to(getattr(torch, saved)).save_pretrained(tmp_path)
    monkeypatch.setattr(loading, "_memory", lambda _: memory)
    monkeypatch.setattr(loading, "cpu_has_bfloat16", lambda: is_fast)
    for options, dtype in (({"device": "cpu"}, chosen), ({"dtype": "float64"}, "float64")):
        model = Model(backend="transformers", model="m", trace="none", options=options)
        assert loading.load(model, str(tmp_path)).dtype == getattr(torch, dtype)
