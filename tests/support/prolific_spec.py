"""Checks requests and replies against Prolific's OpenAPI file, which the project can't ship."""

import functools
import os
import re
from pathlib import Path

import jsonschema
import yaml

OPENAPI = Path(
    os.environ.get("PROLIFIC_OPENAPI")
    or Path(__file__).parents[3] / "shared" / "data" / "prolific" / "openapi.yml"
)


def _adapted(node, closed):
    """Its `oneOf` branches overlap, so read them as `anyOf`. `closed` refuses unknown keys."""
    if isinstance(node, list):
        return [_adapted(child, closed) for child in node]
    if not isinstance(node, dict):
        return node
    node = {"anyOf" if k == "oneOf" else k: _adapted(v, closed) for k, v in node.items()}
    if closed and node.get("type") == "object" and node.get("properties"):
        node.setdefault("additionalProperties", False)
    return node


@functools.cache
def _documents():
    document = yaml.load(OPENAPI.read_bytes(), Loader=yaml.CSafeLoader)
    return {closed: _adapted(document, closed) for closed in (True, False)}


def _misfits(part, value, *, closed):
    schema = part["content"]["application/json"]["schema"]
    components = _documents()[closed]["components"]
    validator = jsonschema.Draft202012Validator({**schema, "components": components})
    return [f"{error.json_path}: {error.message[:200]}" for error in validator.iter_errors(value)]


@functools.cache
def _operation(method, route, *, closed):
    for path, operations in _documents()[closed]["paths"].items():
        if re.sub(r"{\w+}", "*", path) == re.sub(r"<\w+>", "*", route):
            return operations.get(method.lower())
    return None


def request_faults(method, route, query, body):
    operation = _operation(method, route, closed=True)
    if operation is None:
        return ["no such operation"]
    known = {p["name"]: p for p in operation["parameters"] if p["in"] == "query"}
    faults = [f"unknown parameter {name}" for name in query if name not in known]
    faults += [f"no {name}" for name, p in known.items() if p["required"] and name not in query]
    if "requestBody" in operation:
        faults += _misfits(operation["requestBody"], body, closed=True)
    return faults


def reply_faults(method, route, status, body):
    """Of a successful reply, which may hold more than is documented."""
    replies = _operation(method, route, closed=False)["responses"]
    if str(status) not in replies:
        return [f"undocumented status {status}"]
    return _misfits(replies[str(status)], body, closed=False)
