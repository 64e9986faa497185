"""The dashboard, as an experimenter without a browser uses it."""

import csv
import html
import io
import re
import threading
import zipfile
from functools import partial
from html.parser import HTMLParser
from types import SimpleNamespace

from click import ClickException

from studydb import frames
from studydb.design.items import main_items
from studydb.errors import StudyError
from studydb.operations import background, outputs
from studydb.operations.background import Work
from thinkcost.cli import main


def words(response):
    """What a page says, without its tags."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def settle():
    """Wait for this process's background work."""
    for thread in threading.enumerate():
        if thread.name in list(Work):
            thread.join()


def upload(text, name):
    return io.BytesIO(text.encode()), name


def import_samples(study, cli):
    """A model's thinking tokens for the items in use."""
    path = study.folder.with_name(f"{study.folder.name}-samples.csv")
    with study.read() as db, path.open("w") as file:
        print("model,condition,run,status,item_id,prompt_tokens,thinking_tokens,choice", file=file)
        for n, item in enumerate(main_items(db)):
            tokens = f"{50 + n % 5},{100 + n * 37 % 90}"
            print(f"m,greedy,1,answered,{item.item_id},{tokens},{'AB'[n % 3 % 2]}", file=file)
    cli("-C", study.folder, "import", "models", path)


def run_commands_here(monkeypatch):
    """Spare each of the dashboard's commands a second of imports, by starting no process."""
    run = partial(main, standalone_mode=False)

    def run_command(study, *arguments):
        try:
            return run(["-C", str(study.folder), *arguments]) or ""
        except ClickException as error:
            raise StudyError(error.message) from error

    for module in (background, outputs):
        monkeypatch.setattr(module, "run_command", run_command)


def quick_reports(monkeypatch, meanwhile=lambda: None):
    """Have `analyze` write just its table of participants, and call `meanwhile` once it has it."""

    def analyze(study, *_selection, **_options):
        table = frames.load_participants(study).to_csv()
        meanwhile()

        def write(folder):
            folder.mkdir(exist_ok=True)
            (folder / "table-participants.csv").write_text(table)
            (folder / "index.html").write_text(table)
            return folder / "index.html"

        return SimpleNamespace(variant="", write=write)

    monkeypatch.setattr("thinkcost.analysis.analyze", analyze)


def participants_in(download):
    """Give each label in an export or a quick report, with the reason why it is excluded."""
    if zipfile.is_zipfile(file := io.BytesIO(download)):
        with zipfile.ZipFile(file) as archive:
            (name,) = (name for name in archive.namelist() if "table-participants" in name)
            download = archive.read(name)
    rows = csv.DictReader(io.StringIO(download.decode()))
    return {row["participant_id"]: row["excluded"] for row in rows}


class _Forms(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.found, self._open = [], None
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        name = attributes.get("name")
        if tag == "form":
            self.found.append((attributes["action"].partition("?")[0], {}))
        elif tag == "input" and attributes.get("type") not in ("checkbox", "file"):
            self.found[-1][1].setdefault(name, []).append(attributes.get("value") or "")
        elif tag in ("textarea", "select"):
            self._open = self.found[-1][1].setdefault(name, [])
            self._open.append("")
            self._reading = tag == "textarea"
        elif tag == "option":
            self._reading = "selected" in attributes

    def handle_data(self, data):
        if self._open and self._reading:
            self._open[-1] = data.removeprefix("\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        self._reading = False
        if tag in ("textarea", "select"):
            self._open = None


def form_of(response, path):
    """What a browser would send for the page's first form that posts to `path`."""
    return next(
        fields for action, fields in _Forms(response.text).found if action == f"/admin{path}"
    )


class Dashboard:
    def __init__(self, app):
        self.client = app.test_client()
        self.get = self.client.get

    def token(self):
        return form_of(self.get("/admin/sign-in"), "/sign-in")["csrf_token"]

    def post(self, path, **form):
        """Gives the page that it leads to, once any background work is over."""
        reply = self.client.post(f"/admin{path}", data={"csrf_token": self.token()} | form)
        settle()
        return self.get(reply.location) if reply.status_code == 303 else reply

    def submit(self, page, path, **typed):
        return self.post(path, **form_of(page, path) | typed)

    def signed_in(self, password):
        self.password = password
        assert "Sign out" in words(self.post("/sign-in", password=password))
        settle()
        return self
