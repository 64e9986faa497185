"""Files in ART's format, with made-up stories."""

import io
import json
import zipfile

from studydb.io.items import art
from tests.support.studies import filler_items


def art_files(count):
    items = filler_items(count)
    keys = ("story_id", "obs1", "obs2", "hyp1", "hyp2")
    rows = ((i.item_id, *i.context, i.options[0], i.options[1]) for i in items)
    stories = "".join(json.dumps(dict(zip(keys, row, strict=True))) + "\n" for row in rows)
    return stories, "".join(f"{'AB'.index(item.answer) + 1}\n" for item in items)


def archive(*contents):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as members:
        for name, content in zip(art.MEMBERS, contents, strict=False):
            members.writestr(name, content)
    return file.getvalue()
