"""Scripted participants: one who speaks HTTP as the page does, and one who plays the real page.

Participant(app.test_client()).arrive().answer(10)    # stops part-way
Participant(server.url).take_part(rt_ms=400)          # gives the code
Player(page, server.url).take_part()
"""

import json
import random
import re
import secrets
from urllib.parse import urlencode

import httpx

from studydb.design.formats import LETTERS
from studydb.design.items import all_items
from tests.support.keys import with_key

SIDES = ("left", "right")
DEVICE = {"browser": "Chrome 156", "timer_step_ms": 0.005, "webdriver": False}
PREVIEW = {"preview": "any"}


def prolific_link(**ids):
    """The query of a new person's link."""
    fresh = {"PROLIFIC_PID": secrets.token_hex(12), "SESSION_ID": secrets.token_hex(12)}
    return fresh | {"STUDY_ID": "5" * 24} | ids


def page_settings(html):
    return json.loads(re.search(r'<script id="settings"[^>]*>(.*?)</script>', html, re.S)[1])


def answer(position, side="left", rt_ms=5000.0, **fields):
    """`side` is "left" or "right", a place counting from 0, or a `Text`."""
    if isinstance(side, Text):
        given = {"text": str(side), "first_key_ms": rt_ms / 2, "key": "Enter", "code": "Enter"}
    else:
        key = "p" if place_of(side) else "q"
        given = {"place": place_of(side), "key": key, "code": f"Key{key.upper()}"}
    plain = {"hidden_ms": 0, "seen_before": False, "scripted": False, "copied": False}
    return {"position": position, "rt_ms": rt_ms, "onset": "presented"} | given | plain | fields


class Text(str):
    """A typed answer. It goes wherever a side does."""


def place_of(side):
    return SIDES.index(side) if side in SIDES else side


def side_at(place):
    """The first two places go by the names of sides, so that no response is falsy."""
    return SIDES[place] if place < 2 else place


def any_side(trial):
    if not trial["options"]:
        return Text(random.randrange(100))
    return side_at(random.randrange(len(trial["options"])))


def instructed_side(trial):
    """What an attention trial asks for, or None for any other trial."""
    context = " ".join(line["text"] for line in trial["context"])
    word = re.search(r"(?:Choose the word “|Type this word: )(\w+)", context)
    if not word or not trial["options"]:
        return word and Text(word[1])
    place = next(n for n, option in enumerate(trial["options"]) if word[1] in option)
    return side_at(place)


def other(side):
    if isinstance(side, Text):
        return Text(f"not {side}")
    return "left" if place_of(side) else "right"


def right_side(study, trial):
    """Looks the answer up by the words, as the page is never told it."""
    with study.read() as db:
        items = all_items(db)
    context, options = tuple(line["text"] for line in trial["context"]), trial["options"]
    item = next(i for i in items if (i.context, set(i.options)) == (context, set(options)))
    if not options:
        return Text(item.answer.split("|")[0])
    return side_at(options.index(item.options[LETTERS.index(item.answer[0])]))


class Participant:
    """`client` is a Flask test client, an httpx client with a base URL, or the server's URL."""

    def __init__(self, client, link=None, *, comprehension=2, **device):
        if isinstance(client, str):
            client = httpx.Client(base_url=client, trust_env=False, verify=False, timeout=60)
        self.client, self.link = client, with_key(client, prolific_link() if link is None else link)
        self.comprehension, self.device = comprehension, DEVICE | device
        self.session, self.saved = None, set()

    @property
    def label(self):
        return self.session["token"].partition(".")[0]

    @property
    def due(self):
        return [trial for trial in self.session["trials"] if trial["position"] not in self.saved]

    def open(self):
        return self.client.get(f"/?{urlencode(self.link)}")

    def send(self, action, **body):
        """The raw response."""
        token = {} if action == "join" else {"token": self.session["token"]}
        return self.client.post(f"/api/{action}", json=token | body)

    def post(self, action, **body):
        response = self.send(action, **body)
        assert response.status_code == 200, response.text
        return json.loads(response.text)

    def join(self):
        """Open the link and consent, or come back."""
        page = self.open()
        assert page.status_code == 200, page.text
        settings = page_settings(page.text)
        if settings.get("visitor"):  # whose browser keeps its token
            self.link = settings["link"]
        version = settings["version"]
        self.session = self.post("join", link=self.link, agreed_to=version, device=self.device)
        self.saved = set(self.session.get("saved", ()))
        return self

    def arrive(self):
        """Join, and pass the comprehension check."""
        self.join()
        assert self.post("check", attempt=1, choice=self.comprehension)["passed"]
        return self

    def answer(
        self, count=None, *, rt_ms=None, accuracy=None, study=None, attentive=True, **fields
    ):
        """Answer the next `count` trials, practice and attention ones included, or all of them.

        `rt_ms` is a number or a function of the trial. `accuracy` needs the `study`.
        """
        answers = []
        for trial in self.due[:count]:
            side = instructed_side(trial)
            if side:
                side = side if attentive else other(side)
            elif accuracy is None:
                side = any_side(trial)
            else:
                side = right_side(study, trial)
                side = side if random.random() < accuracy else other(side)
            rt = rt_ms(trial) if callable(rt_ms) else rt_ms
            rt = rt or 4000 + 1500 * (trial["position"] % 7) + random.uniform(0, 1000)
            answers.append(answer(trial["position"], side, rt, **fields))
        self.post("save", answers=answers)
        self.saved.update(given["position"] for given in answers)
        return self

    def finish(self, comment=""):
        return self.post("finish", answers=[], comment=comment)["code"]

    def withdraw(self):
        return self.post("withdraw")["ending"]["code"]

    def take_part(self, *, comment="", **how):
        """From the link to the completion code. Takes the options of `answer`."""
        return self.arrive().answer(**how).finish(comment)


ON_SCREEN = """() => {
  const stimulus = document.querySelector("#stage .stimulus");
  const text = (root, part) => root.querySelector(part).innerText;
  const options = [...stimulus.querySelectorAll(".option")].map((option) => text(option, ".text"));
  return {
    position: Number(stimulus.dataset.position),
    context: [...stimulus.querySelectorAll(".line")].map((line) => (
      {label: text(line, ".label"), text: text(line, ".text")})),
    question: text(stimulus, ".question"),
    options,
    left: options[0],
    right: options[1],
  };
}"""

# What the page is waiting for, if that is a key: a trial, the space bar, or no longer anything.
WAITING_FOR = """(answered) => {
  const screen = document.querySelector("main > section:not([hidden])");
  if (screen.matches(".pause, :has(#feedback p:not([hidden]))")) return "space";
  if (screen.id !== "trial") return screen.id;
  const position = document.querySelector("#stage .stimulus")?.dataset.position;
  return position !== undefined && Number(position) !== answered && "trial";
}"""

# A key that is stamped before the frame is presented doesn't count, so wait for that frame.
PRESENTED = """() => new Promise((resolve) => {
  const stimulus = document.querySelector("#stage .stimulus");
  window.onPresented = () => stimulus.contains(window.lastPresented ?? null) && resolve();
  window.onPresented();
  setTimeout(resolve, 2000);
})"""
WATCH_FRAMES = """new PerformanceObserver((list) => {
  window.lastPresented = list.getEntries().at(-1).element;
  window.onPresented?.();
}).observe({type: "element"})"""


class Player:
    """Plays the real page in Playwright. The redirect is caught, and noted in `redirects`."""

    def __init__(self, page, url, link=None, *, keys="qp", comprehension=2):
        self.page, self.link = page, with_key(url, prolific_link() if link is None else link)
        self.url = f"{url}/?{urlencode(self.link)}"
        self.keys, self.comprehension = keys, comprehension
        self.seen, self.redirects, self._answered = [], [], None
        page.add_init_script(WATCH_FRAMES)
        page.route("https://app.prolific.com/**", self._catch_redirect)

    def _catch_redirect(self, route):
        self.redirects.append(route.request.url)
        route.fulfill(status=204)  # which leaves the page where it is

    def on(self, screen):
        """Wait for a screen."""
        self.page.locator(f"#{screen}").wait_for()
        return self

    def open(self):
        self._answered = None
        self.page.goto(self.url)
        return self

    def consent(self):
        self.page.click("#consent [value=agree]")
        self.on("instructions").page.click("#to-check button")
        return self

    def check(self, choice=None):
        self.page.check(f"#check input[value='{choice or self.comprehension}']")
        self.page.click("#check button")
        return self

    def check_keys(self):
        """Each format's check, with the keys that it shows."""
        self.page.locator("#key-check:visible, #typing-check:visible").wait_for()
        while (screen := self.waiting_for()) in ("key-check", "typing-check"):
            if screen == "typing-check":
                self.press(Text(self.page.get_attribute("#typing-check", "data-word")))
            else:
                self.keys = "".join(self.page.locator("#key-check kbd").all_inner_texts()).lower()
                self.page.keyboard.type(self.keys)
        return self

    def arrive(self):
        """From the link to the first pause."""
        return self.open().consent().check().check_keys()

    def come_back(self):
        return self.open().check_keys()

    def waiting_for(self):
        # Playwright's own polling needs `eval`, which the page's security policy forbids.
        return self.page.evaluate(
            f"""async (answered) => {{
              for (let tries = 0; tries < 6000; tries++) {{
                const state = ({WAITING_FOR})(answered);
                if (state) return state;
                await new Promise((resolve) => setTimeout(resolve, 10));
              }}
              throw new Error("The page is stuck on a trial.");
            }}""",
            self._answered,
        )

    def next_trial(self):
        """Go through any pause. Gives the trial that is then on screen, or None after the last."""
        while (state := self.waiting_for()) == "space":
            self.page.keyboard.press("Space")
        if state != "trial":
            return None
        self.page.evaluate(PRESENTED)
        trial = self.page.evaluate(ON_SCREEN)
        self.seen.append(trial)
        self._answered = trial["position"]
        return trial

    def press(self, side="left"):
        if isinstance(side, Text):
            self.page.keyboard.type(f"{side}\n")
        else:
            self.page.keyboard.press(self.keys[place_of(side)])
        return self

    def answer(self, count=None, *, think_ms=0, side=None):
        """Answer `count` trials, or all. `think_ms` and `side` may be functions of the trial."""
        while count != 0 and (trial := self.next_trial()):
            if wait := think_ms(trial) if callable(think_ms) else think_ms:
                self.page.wait_for_timeout(wait)
            chosen = instructed_side(trial) or (side(trial) if callable(side) else side)
            self.press(chosen or any_side(trial))
            count = count and count - 1
        return self

    def comment(self, text=""):
        self.page.fill("#comment-text", text)
        self.page.click("#comment button")
        return self

    def code(self):
        """None where a preview ends without one."""
        return self.on("ending").page.text_content("#code") or None

    def finish(self, comment=""):
        self.comment(comment).page.click("#debrief button")
        return self.code()

    def take_part(self, *, comment="", **how):
        """From the link to the completion code. Takes the options of `answer`."""
        return self.arrive().answer(**how).finish(comment)
