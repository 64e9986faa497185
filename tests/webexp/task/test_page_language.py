"""Other scripts and keyboards, and the page in the study's own words."""

import re
import tomllib
from unittest.mock import Mock

import pytest
from sqlalchemy.exc import OperationalError

from studydb.db import texts
from studydb.design.items import Item
from studydb.errors import StudyError
from studydb.participants.refusals import Reason
from studydb.settings.messages import DEFAULT_MESSAGES
from tests.support.participant import DEVICE, Player, prolific_link
from tests.support.studies import configure
from tests.webexp.task.formats import sums, task
from tests.webexp.task.lab import Lab
from thinkcost.webexp.task.page import render_text_preview

LEFT_EDGES = """(text, words) => words.map((word) => {
  const range = new Range(), start = text.textContent.indexOf(word);
  range.setStart(text.firstChild, start);
  range.setEnd(text.firstChild, start + word.length);
  return range.getBoundingClientRect().left;
})"""


def disguised(text):
    """In Arabic letters, one for each Latin one, with its placeholders as they are."""
    letters = {ord("a") + n: "ابتثجحخدذرزسشصضطظعغفقكلمنه"[n] for n in range(26)}
    parts = re.split(r"(\{\w+\})", text)
    return "".join(part if part[:1] == "{" else part.lower().translate(letters) for part in parts)


def test_arabic_clauses_run_from_the_right_even_after_a_latin_name(make_site, page):
    line = "Sara اشترت هاتف iPhone ثم عادت إلى البيت."
    site = make_site([Item("ar", (line, "12 − 5"), ("نعم", "لا"), "A", 1)])
    player = Player(page, site.url).arrive()
    while player.next_trial()["context"][0]["text"] != line:
        player.press()
    first, second = page.locator("#stage .line .text").all()
    edges = first.evaluate(LEFT_EDGES, ["Sara", "اشترت", "iPhone", "عادت", "."])
    assert edges == sorted(edges, reverse=True)
    twelve, five = second.evaluate(LEFT_EDGES, ["12", "5"])
    assert twelve < five


def test_the_studys_language_sets_the_direction(make_site, page):
    line, bullet = "A أكبر من B", "Prolific ID يحفظ فقط"
    asked = {"question": "كم؟", "options": ["-5", "خمسة"], "answer": 2}
    words = {"language": "ar", "comprehension": asked}
    site = make_site([Item("ar", (line,), ("نعم", "لا"), "A", 1)], task=words)
    (site.study.folder / "consent.md").write_text(f"- {bullet}\n- نعم", encoding="utf-8")

    def from_the_left(selector, *words):
        edges = page.locator(selector).first.evaluate(LEFT_EDGES, words)
        return [word for _, word in sorted(zip(edges, words, strict=True))]

    player = Player(page, site.url).open().on("consent")
    assert from_the_left("#consent .words", "Prolific", "يحفظ") == ["يحفظ", "Prolific"]
    player.consent()
    assert from_the_left("#check .words", "-", "5") == ["-", "5"]
    assert player.check().check_keys().answer(1).next_trial()["context"][0]["text"] == line
    assert from_the_left("#stage .line .text", "A", "أكبر", "B") == ["B", "أكبر", "A"]


def test_a_german_option_label_is_shown_as_written(make_site, page):
    how = "Drücken Sie {left} für die {option} links oder {right} für die rechts."
    words = {"option_label": "Antwort", "question": "Bitte beantworten Sie die Frage."}
    site = make_site(task=words | {"messages": {"how_two_options": how}})
    Player(page, site.url).open().consent()
    assert "für die Antwort links" in page.inner_text("#instructions")


def test_digit_keys_work_unshifted_on_azerty(make_site, page):
    site = make_site(task={"keys": ["1", "2"]})
    player, send = Player(page, site.url).arrive(), page.context.new_cdp_session(page).send
    for key, code in (("é", "Digit2"), ("&", "Digit1"), ("2", "Numpad2")):
        player.next_trial()
        send("Input.dispatchKeyEvent", {"type": "keyDown", "key": key, "code": code})
    assert [(trial.choice == "A") == bool(trial.rotation) for trial in site.trials(3)] == [1, 0, 1]


def test_racing_through_a_chinese_item_of_200_characters_is_too_fast(make_study):
    item = Item("zh", ("他每天早上都去公园跑步" * 18,), ("是", "否"), "A", 1)
    lab = Lab(make_study([item]))
    for rt_ms in (2_000, 30_000):
        lab.newcomer().take_part(rt_ms=rt_ms)
    assert [person.verdict for person in lab.people()] == ["too_fast", None]


def test_a_study_can_word_all_that_a_participant_reads(make_site, page, cli):
    site = make_site([Item("ar", ("هل الشمس نجم؟",), ("نعم", "لا"), "A", 1)])
    study = site.study
    printed = tomllib.loads(cli("-C", study.folder, "messages").output)["task"]["messages"]
    messages = {name: disguised(text) for name, text in printed.items()}
    for name in ("consent", "instructions", "debrief"):
        (study.folder / f"{name}.md").write_text("# مرحبا", encoding="utf-8")
    asked = {"question": "ماذا؟", "options": ["هذا", "ذاك"], "answer": 2}
    words = {"context_labels": [], "question": "", "option_label": "خيار", "comprehension": asked}
    words["questions"] = [{"name": "age", "text": "كم عمرك؟", "type": "number"}]
    configure(study, task=words | {"language": "ar-EG", "messages": messages})

    def english():
        """Of every screen, shown or not."""
        markup = re.sub(r"<script.*?</script>", "", page.content(), flags=re.S)
        read = re.sub(r"<[^>]*>|&\w+;", " ", markup) + str(re.findall('label="(.*?)"', markup))
        return set(re.findall("[A-Za-z]{2,}", read)) - {"NOCODE"}

    player = Player(page, site.url).arrive()
    assert page.evaluate("[document.documentElement.lang, document.dir]") == ["ar-EG", "rtl"]
    while trial := player.next_trial():
        assert english() == set()
        left, right = (option.bounding_box() for option in page.locator("#stage .option").all())
        assert left["x"] < right["x"]
        word = re.search("“(.*)”", trial["context"][0]["text"])
        player.press("left" if (word[1] if word else "نعم") in trial["left"] else "right")
    assert [trial.correct for trial in site.trials(3)] == [True] * 3
    with study.read() as db:
        assert texts.fetch(db, site.people()[0].wording_hash)["messages"] == messages

    repeat = Player(page, site.url, prolific_link(PROLIFIC_PID=player.link["PROLIFIC_PID"])).open()
    assert page.inner_text("h1") == messages["refusal_repeat_heading"]
    assert english() == set()
    reply = site.newcomer(repeat.link).send("join", link=repeat.link, agreed_to="", device=DEVICE)
    assert reply.json["advice"] == messages["refusal_repeat_advice"]


def test_an_option_label_keeps_its_capitals_and_a_message_stays_text(make_study):
    lab = Lab(make_study(sums(2)))
    assert "for the hypothesis on the left" in lab.newcomer().open().text
    hostile = "<b>{right}</b> {{ 7 * 7 }} {left.__class__} {left} %s"
    configure(lab.study, task={"option_label": "DNA-Probe"})
    assert "for the DNA-Probe on the left" in lab.newcomer().open().text
    configure(lab.study, task={"messages": {"how_two_options": hostile, "no_tools": ""}})
    page = lab.newcomer().open().text
    assert "&lt;b&gt;<kbd>P</kbd>&lt;/b&gt; {{ 7 * 7 }} {left.__class__} <kbd>Q</kbd> %s" in page
    assert "AI tools" not in page


def test_a_copy_of_the_default_messages_is_no_new_wording(study):
    earlier = {"attention_words_1": "green | orange | purple | yellow | brown | pink"}
    copied = DEFAULT_MESSAGES | earlier
    configure(study, task={"language": "en", "messages": copied, "questions": []})
    stored = {"context_labels", "question", "option_label", "keys", "comprehension", "instructions"}
    assert set(study.wording.model_dump(mode="json")) == stored


def test_faulty_messages_are_refused_by_name(study):
    for messages, fault in (
        ({"agre": "Ja"}, "unknown message `agre`"),
        ({"agree": " "}, "`agree` is empty"),
        ({"attention_choose": "Wähle {Wort}."}, "has no {Wort}"),
        ({"attention_choose": "Wähle grün."}, "must have {word}"),
        ({"attention_words_1": "grün, rot"}, "different words between"),
        ({"attention_words_1": "grün | Grün | rot"}, "different words between"),
        ({"attention_words_1": "grün | rot"}, "must list 3 words"),
    ):
        with pytest.raises(StudyError, match=re.escape(fault)):
            configure(study, task=task(3) | {"messages": messages})


def test_a_database_that_is_away_is_explained_in_the_studys_words(make_study, monkeypatch):
    lab = Lab(make_study(sums(2)), task={"messages": {"refusal_unavailable_heading": "Moment!"}})
    person = lab.newcomer()
    monkeypatch.setattr(lab.study, "read", Mock(side_effect=OperationalError("", {}, OSError())))
    page = person.open()
    assert (page.status_code, "<h1>Moment!</h1>" in page.text) == (503, True)


def test_every_refusal_has_its_words():
    wanted = {f"refusal_{reason}_{part}" for reason in Reason for part in ("heading", "advice")}
    assert {name for name in DEFAULT_MESSAGES if name.startswith("refusal_")} == wanted


def test_an_unsaved_text_is_previewed_as_the_page_would_show_it(make_study):
    lab = Lab(make_study(sums(4)), task=task(4))
    real = lab.newcomer().open().text
    for screen in ("consent", "instructions", "debrief"):
        saved = (lab.study.folder / f"{screen}.md").read_text()
        with lab.app.test_request_context():
            same, edited = (render_text_preview(lab.study, screen, t) for t in (saved, "*a* <i>"))
        assert re.search("<section>(.*)</section>", same, re.S)[1] in real
        assert "<em>a</em> &lt;i&gt;" in edited
