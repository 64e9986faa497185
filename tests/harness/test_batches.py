"""The transformers back end's two kinds of batch, against each model's own forward pass."""

import random
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from studydb.errors import StudyError
from studydb.settings.models import Model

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
    "mpt": {},  # its bias goes by the distance between tokens
    "gpt_neo": {"num_layers": 2, "attention_types": [[["global", "local"], 1]], "window_size": 5},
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
            before = set(batch.rows)
            due, logits = batch.step(waiting)
            was_put_back |= any(row.ids for row in waiting)
            has_joined |= {row in before for row in batch.rows} == {True, False}
            for row, own in zip(due, logits, strict=True):
                row.logits.append(own)
                row.ids.append(int(own.argmax()))
                if len(row.ids) == row.wanted:
                    batch.remove(row)
    return was_put_back, has_joined


def assert_as_alone(batch, network, rows):
    """Check the logits of each row as it was written, and as it is read in one pass."""
    import torch

    for row in rows:
        ids = torch.tensor([row.prompt_ids + row.ids[:-1]], device=network.device)
        alone = network(ids).logits[0, -row.wanted :]
        torch.testing.assert_close(torch.stack(row.logits), alone, atol=1e-4, rtol=1e-4)
        with torch.inference_mode():
            read = batch.logits(row.prompt_ids + row.ids[:-1], len(row.prompt_ids) - 1)
        torch.testing.assert_close(read, alone, atol=1e-4, rtol=1e-4)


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
    batch = packed.PackedBatch(network, cache_tokens=70)
    assert write(batch, rows) == (True, True)
    assert_as_alone(batch, make_network(architecture, PACKED[architecture]), rows)


@pytest.mark.parametrize("architecture", PADDED)
def test_a_padded_batch_computes_what_the_model_computes_alone(architecture):
    import torch

    from thinkcost.harness.backends.transformers.padded import PaddedBatch

    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    rows, network = make_rows(), make_network(architecture, PADDED[architecture]).to(device)
    batch = PaddedBatch(network, cache_tokens=90)
    assert write(batch, rows) == (True, architecture == "llama")
    assert_as_alone(batch, network, rows)


@pytest.fixture(params=["ReorderedLinear", "WideningLinear"])
def faster_layer(request, monkeypatch):
    """Each of the two layers for a CPU, which `replace_layers` is made to choose."""
    from thinkcost.harness.backends.transformers import linear

    is_native = request.param == "ReorderedLinear"
    if not (linear.cpu_has_bfloat16() if is_native else linear.cpu_has_fbgemm()):
        pytest.skip(f"This CPU can't run {request.param}.")
    monkeypatch.setattr(linear, "cpu_has_bfloat16", lambda: is_native)
    return getattr(linear, request.param)


def test_in_bfloat16_a_row_is_near_to_float32_and_the_same_in_any_batch(packed, faster_layer):
    import torch

    from thinkcost.harness.backends.transformers.linear import replace_layers

    network, exact = make_network("llama", {}).bfloat16(), make_network("llama", {})
    replace_layers(network)
    assert type(network.lm_head) is type(network.model.layers[0].mlp.up_proj) is faster_layer
    batch, together = packed.PackedBatch(network, cache_tokens=70), make_rows()
    write(batch, together)
    for row, other in zip(make_rows(), together, strict=True):
        first = exact(torch.tensor([row.prompt_ids])).logits[0, -1]
        torch.testing.assert_close(other.logits[0].float(), first, atol=0.15, rtol=0)
        write(batch, [row])
        assert torch.equal(torch.stack(row.logits), torch.stack(other.logits))


@pytest.mark.parametrize("shape", [(1, 1, 600), (1, 4, 600), (5, 30, 600)])
@pytest.mark.parametrize("size", [1e-6, 1, 1e6])
def test_a_faster_layer_keeps_every_weight_and_gives_their_product(faster_layer, shape, size):
    import torch

    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(600, 50).bfloat16(), torch.randn(shape).bfloat16()
    layer.weight.data *= size  # beyond the range of float16, at either end
    faster = faster_layer(layer)
    assert torch.equal(faster.weight, layer.weight)
    with torch.inference_mode():
        exact = inputs.double() @ layer.weight.double().T + layer.bias.double()
        torch.testing.assert_close(faster(inputs), exact.bfloat16(), rtol=0.01, atol=1e-5 * size)
        assert torch.equal(faster(inputs)[:1, :1], faster(inputs[:1, :1]))


@pytest.mark.parametrize("architecture", [*PADDED, "phi3", "jamba"])
def test_any_architecture_runs_on_the_faster_layers(faster_layer, architecture):
    import torch

    from thinkcost.harness.backends.transformers.linear import replace_layers

    # Jamba reads some of its layers' weights itself.
    mamba = {"attn_layer_period": 2, "attn_layer_offset": 1, "use_mamba_kernels": False}
    settings = PADDED.get(architecture, mamba | {"num_experts": 1, "num_experts_per_tok": 1})
    network, ids = make_network(architecture, settings).bfloat16(), torch.arange(9)[None]
    with torch.no_grad():
        before = network(ids).logits
        replace_layers(network)
        torch.testing.assert_close(network(ids).logits, before, atol=0.1, rtol=0)
    assert type(network.lm_head) is faster_layer


@pytest.mark.parametrize(
    ("memory", "is_fast", "is_large", "saved", "chosen"),
    [
        (10**9, False, False, "bfloat16", "float32"),
        (10**9, False, True, "bfloat16", "bfloat16"),
        (10**9, True, False, "bfloat16", "bfloat16"),
        (10**9, True, True, "float32", "float32"),
        (10**5, False, False, "bfloat16", "bfloat16"),
        (10**5, False, False, "float16", "float16"),
        (10**5, False, False, "float32", "bfloat16"),
    ],
)
def test_the_precision_fits_the_machine(
    tmp_path, monkeypatch, memory, is_fast, is_large, saved, chosen
):
    import torch

    from thinkcost.harness.backends.transformers import loading

    make_network("llama", {}).to(getattr(torch, saved)).save_pretrained(tmp_path)
    monkeypatch.setattr(loading, "memory_bytes", lambda _: memory)
    monkeypatch.setattr(loading, "cpu_has_bfloat16", lambda: is_fast)
    monkeypatch.setattr(loading, "SMALL_MODEL", 100 if is_large else 10**9)
    for options, dtype in (({"device": "cpu"}, chosen), ({"dtype": "float64"}, "float64")):
        model = Model(backend="transformers", model="m", trace="none", options=options)
        assert loading.load(model, str(tmp_path)).dtype == getattr(torch, dtype)


def test_weights_that_outgrow_the_memory_are_refused_before_they_are_fetched(tmp_path, monkeypatch):
    from transformers import AutoConfig

    from thinkcost.harness.backends.transformers import loading

    AutoConfig.for_model("smollm3").save_pretrained(tmp_path)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "2000")
    model = Model(backend="transformers", model="m", trace="none", options={"device": "cpu"})
    with pytest.raises(StudyError, match=r"take 6\.\d GB, and only 2\.1 GB of CPU memory"):
        loading.load(model, str(tmp_path))


@pytest.mark.parametrize(
    ("groups", "files", "slurm", "megabytes"),
    [
        (None, {}, {}, 9000),  # Windows or a Mac
        ("0::/", {"memory.max": 200}, {}, 200),
        ("0::/job/step", {"job/memory.max": 300, "job/step/memory.max": "max"}, {}, 300),
        ("5:cpu:/\n4:memory:/docker/a:b", {"memory/memory.limit_in_bytes": 400}, {}, 400),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**43}, {}, 9000),
        ("0::/", {}, {"MEM_PER_NODE": "500"}, 500),
        ("0::/", {}, {"MEM_PER_NODE": "0"}, 9000),  # `--mem=0` asks for the whole node
        ("0::/", {}, {"MEM_PER_CPU": "150", "CPUS_ON_NODE": "4"}, 600),
    ],
)
def test_the_limits_of_containers_and_slurm_count(
    tmp_path, monkeypatch, groups, files, slurm, megabytes
):
    import torch

    from thinkcost.harness.backends.transformers import memory

    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=9000 * 2**20))
    monkeypatch.delattr("os.sysconf", raising=False)  # Windows has none
    if groups:
        memory.OWN_GROUPS.write_text(groups)
    for name, limit in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit if limit == 'max' else limit * 2**20}\n")
    for name, value in slurm.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert memory.memory_bytes(torch.device("cpu")) == megabytes * 2**20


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
