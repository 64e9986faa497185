"""The key in each study's link, so that a scripted participant needs only the server's address."""

from contextlib import suppress

import httpx

from studydb.participants.admission import link_key
from studydb.study import Study

_KEYS = {}  # by the name that a study's server gives at /healthz


def remember_key(folder):
    with Study(folder) as study:
        _KEYS[study.keyed_hash("healthz")[:12]] = link_key(study)


def key_of(name):
    return _KEYS[name]


def with_key(client, link):
    """`client` is a Flask test client, an httpx client or a URL. A link's own `key` is kept."""
    if "key" in link or "resume" in link:
        return link
    if app := getattr(client, "application", None):
        return link | {"key": link_key(app.extensions["study"])}
    with suppress(httpx.HTTPError, KeyError, ValueError):
        if isinstance(client, str):
            health = httpx.get(f"{client}/healthz", trust_env=False, verify=False)
        else:
            health = client.get("/healthz")
        return link | {"key": key_of(health.json()["study"])}
    return link
