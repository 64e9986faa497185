"""Names that are cut or wrapped."""

from hypothesis import given
from hypothesis import strategies as st

from thinkcost.analysis.labels import shortened, wrapped

PARTS = st.sampled_from(
    ["org/", "DeepSeek-R1-Distill-", "7B", "70B", "-Instruct-2507", "x" * 30, "β"]
)


@given(st.sets(st.lists(PARTS, min_size=1, max_size=6).map("".join), max_size=25))
def test_different_names_stay_different(names):
    short = shortened(names, 30, lambda name: name.replace("β", "7B"))
    assert len(set(short.values())) == len(names)
    assert all(len(name.partition(" #")[0]) <= 30 for name in short.values())


def test_a_cut_keeps_the_place_where_names_differ():
    names = [
        f"organisation/DeepSeek-R1-{size}-Distill-Instruct-2507-Int4" for size in ("14B", "1B")
    ]
    assert list(shortened(names, 24, str).values()) == [
        "DeepS…14B-Distill-…-Int4",
        "DeepS…1B-Distill-I…-Int4",
    ]


@given(st.text("ab -/_", max_size=60), st.integers(1, 20))
def test_wrapping_fits_and_loses_only_spaces(text, width):
    lines = wrapped(text, width, len)
    assert max(map(len, lines)) <= width
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")


def test_a_cut_keeps_the_models_size():
    names = [
        "Qwen/Qwen3-235B-A22B-Thinking-2507",
        "lab/DeepSeek-R1-Distill-Llama-70B-Instruct-GPTQ",
    ]
    for name, size in zip(names, ("235B", "70B"), strict=True):
        (short,) = shortened([name], 28, str).values()
        assert size in short
        assert len(short) <= 28
