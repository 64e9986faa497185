import math

from hypothesis import given, settings
from hypothesis import strategies as st

from studydb import frames
from studydb.errors import StudyError
from studydb.io.imports import import_samples
from thinkcost.harness.parsing.answers import read_answer

HEADER = "model,condition,item_id,run,prompt_tokens,thinking_tokens,choice,status"
ONE = f"{HEADER}\nm,greedy,001,1,90,300,A,answered\n"


def test_an_import_can_be_repeated_and_only_an_error_gives_way(make_importer, database_url):
    importer = make_importer(database_url=database_url)
    failed = ONE + "m,Greedy,2,1,NA,,,Error\n"
    assert "Added 2; 0 were" in importer("models", failed)
    assert "Added 0; 2 were" in importer("models", failed)
    assert math.isnan(importer.samples("thinking_tokens")[1][0])  # unknown, and never 0
    assert "Added 1; 1 were" in importer("models", ONE + "m,greedy,002,1,90.0,0,,unparsed\n")
    assert importer.samples("condition", "status", "excluded") == [
        ("greedy", "answered", ""),
        ("greedy", "unparsed", "no_length"),
    ]
    clash = importer.refusal("models", ONE.replace("300", "301"))
    assert "with thinking_tokens '300', not '301'" in clash


def test_versions_orders_and_facts_about_a_model_are_kept(importer):
    rows = [f"m,deep,001,1,90,300,A,answered,{rest},20,high" for rest in ("a,0", "a,1", "b,0")]
    importer("models", "\n".join([f"{HEADER},version,swapped,parameters,effort", *rows]))
    assert importer.samples("version", "swapped") == [("a", False), ("b", False), ("a", True)]
    specs = frames.load(importer.study).versions["spec"].tolist()
    assert specs == [{"parameters": 20, "effort": "high"}] * 2


def test_what_is_in_doubt_is_refused_with_its_row(importer):
    for row, cause in {
        "m,greedy,nope,1,90,300,A,answered": "column 'item_id' holds 'nope'",
        "m,greedy,001,1,90,999,A,answered": "model 'm', condition 'greedy', item_id '001', run '1'",
        "m,greedy,002,1,90,300,A,ok": "column 'status' holds 'ok'",
        "m,greedy,002,1,90,300,,answered": "column 'choice' is empty",
        "m,greedy,002,1,90,300,B,unparsed": "column 'choice' holds 'B'",
        "m,greedy,002,1,90,-3,A,answered": "column 'thinking_tokens' holds '-3'",
        "m,greedy,002,1,90,2.5,A,answered": "column 'thinking_tokens' holds '2.5'",
        "m,greedy,002,1,90,312.333,A,answered": "column 'thinking_tokens' holds '312.333'",
        "m,greedy,002,1,0,300,A,answered": "column 'prompt_tokens' holds '0'",
        "m,greedy,002,,90,300,A,answered": "column 'run' is empty",
        "m,greedy.,002,1,90,300,A,answered": "column 'condition' holds 'greedy.'",
        "m,\uff47reedy,002,1,90,300,A,answered": "column 'condition' holds '\uff47reedy'",
        "Ensemble,greedy,002,1,90,300,A,answered": "column 'model' holds 'Ensemble'",
    }.items():
        assert f"row 3: {cause}" in importer.refusal("models", ONE + row)
    assert "--model NAME" in importer.refusal("models", ONE.replace("model", "llm"))
    sizes = f"{HEADER},parameters\nm,a,001,1,9,9,A,answered,7\nm,a,002,1,9,9,A,answered,8"
    assert "row 3: parameters differs" in importer.refusal("models", sizes)


def test_simulated_samples_never_join_real_people(importer):
    importer("humans", "participant_id,item_id,choice,rt_ms\np1,001,A,900")
    simulated = f"{HEADER},simulated\nm,greedy,001,1,90,300,A,answered,TRUE"
    assert "real participants" in importer.refusal("models", simulated)


@settings(max_examples=25)
@given(st.integers(0, 12), st.text(max_size=6) | st.sampled_from(["1e9", "-1", "9" * 30, "NA"]))
def test_any_cell_is_stored_or_refused(importer, save, column, cell):
    row = "m,greedy,001,1,90,300,A,answered,v,0,7,low,0".split(",")  # noqa: SIM905
    row[column] = cell
    path = save(f"{HEADER},version,swapped,parameters,effort,simulated\n{','.join(row)}")
    try:
        receipt = str(import_samples(importer.study, [path], read_answer=read_answer))
    except StudyError as refusal:
        assert "file.csv" in str(refusal)  # noqa: PT017
    else:
        assert "Added" in receipt


def test_names_in_another_case_and_thousands_separators(importer):
    importer("models", f'{HEADER}\nQWEN,greedy,001,1,90,"3,111",A,answered')
    importer(
        "models",
        f'{HEADER}\nqwen,greedy,002,1,987,"128,000",A,answered\nQwen,greedy,Q3,1,9,9,,error',
    )
    assert importer.samples("model", "thinking_tokens")[:2] == [("QWEN", 3111), ("QWEN", 128_000)]
    assert set(importer.samples("model")) == {("QWEN",)}


def test_conditions_on_the_thinking_are_kept_and_checked(importer):
    header = "model,condition,item_id,thinking_tokens,instructions,thinking,thinking_budget,trace\n"
    rows = "m,greedy,001,9,,,,\nm,other,001,9,p.md,TRUE,NA,\n"
    rows += "m,off,001,9,,FALSE,,\nm,short,001,8,,,8,x\n"
    importer("models", header + rows)
    assert frames.load(importer.study).versions.set_index("condition")["spec"].to_dict() == {
        "greedy": {},
        "off": {"thinking": False},
        "other": {"instructions": "p.md"},
        "short": {"thinking_budget": 8},
    }
    for row, cause in {
        "m,greedy,002,9,p.md,,,": "has the participants' instructions",
        "m,short,002,9,,,8,": "over its thinking_budget",
        "m,off,002,9,,FALSE,,Hmm": "but the row has a trace",
        "m,short,002,9,,,16,": "thinking_budget differs from the stored samples",
        "m,x,002,9,,Let me see,,": "--column trace=thinking",
    }.items():
        assert cause in importer.refusal("models", header + row)


def test_other_columns_of_numbers_become_attributes_and_can_be_added_later(importer):
    importer("models", ONE)
    more = ONE.replace("status", "status,Entropy,cost,judge").replace(
        "answered", "answered,1.5,2,x"
    )
    said = importer("models", more)
    assert "Left out the columns 'judge'" in said
    assert frames.load(importer.study).sample_attributes == ("Entropy", "own_cost")
    assert importer.samples("Entropy", "own_cost") == [(1.5, 2)]


def test_replies_that_were_cut_off_are_never_counted_as_whole(importer):
    counts = [*range(100, 2100, 100), *[4096] * 6]
    rows = [
        f"m,{('001', '002')[run % 2]},{run},{count},{'A,stop,0' if count < 4096 else ',length,1'}"
        for run, count in enumerate(counts)
    ]

    def content(*columns):
        return "\n".join([",".join(["model,item_id,run,thinking_tokens,choice", *columns]), *rows])

    assert "6 counts pile up at 4,096" in importer.refusal("models", content("why", "cut"))
    assert "6 truncated" in importer("models", content("finish_reason", "cut"))
    assert "Added 0" in importer("models", content("why", "truncated"))


def test_none_is_a_level_of_effort_and_may_name_a_condition(importer):
    rows = "m,none,001,9,none\nm,usual,001,9,None\n"
    importer("models", "model,condition,item_id,thinking_tokens,effort\n" + rows)
    specs = frames.load(importer.study).versions.set_index("condition")["spec"]
    assert specs.to_dict() == {"none": {"effort": "none"}, "usual": {}}
