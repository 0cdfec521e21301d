"""GitHub's own description of its REST API, which the double is held to."""

import functools
import json
import re

from jsonschema import Draft4Validator
from jsonschema.exceptions import best_match

from tests.support.clis import TOOLS

DESCRIPTION = TOOLS / "node_modules" / "@octokit" / "openapi" / "generated" / "api.github.com.json"
# GitHub documents these once, and not for each operation: no change, bad credentials, no permission or a limit.
_ANYWHERE = (304, 401, 403)
_ANYTHING = {"type": "null"}
_BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}


class Mismatch(AssertionError):
    pass


class Operation:
    def __init__(self, method, template):
        self.name = f"{method} {template}"
        self._spec = _inlined(_description()["paths"][template][method.lower()])

    def check_request(self, path_values, query, body):
        known = {(spec["in"], spec["name"]): spec["schema"] for spec in self._spec.get("parameters", ())}
        for place, values in (("path", path_values), ("query", query)):
            for name, value in values.items():
                if (place, name) not in known:
                    raise Mismatch(f"{self.name} has no {place} parameter {name}")
                schema = known[place, name]
                self._check(schema, int(value) if schema.get("type") == "integer" else value, name)
        if schema := _json_schema(self._spec.get("requestBody", {})):
            self._completed(schema, body)
            self._check(schema, body, "the request")
        elif body is not None:
            raise Mismatch(f"{self.name} takes no body")

    def reply(self, status, body):
        """The body, with blanks for the required fields that the double has no use for."""
        spec = self._spec["responses"].get(str(status))
        if spec is None and status not in _ANYWHERE:
            raise Mismatch(f"{self.name} never answers {status}")
        if schema := _json_schema(spec or {}):
            body = self._completed(schema, body)
            self._check(schema, body, f"the reply {status}")
        return body

    def _check(self, schema, value, what):
        if error := best_match(Draft4Validator(schema).iter_errors(value)):
            raise Mismatch(f"{self.name}: {what}, at {error.json_path}: {error.message[:300]}")

    def _completed(self, schema, value):
        """It also refuses invented fields, which the description alone lets pass."""
        if isinstance(value, list):
            return [self._completed(_shape(schema, "array").get("items", {}), item) for item in value]
        if not isinstance(value, dict):
            return value
        shape = _shape(schema, "object")
        fields = shape.get("properties")
        if not fields:
            return value
        if invented := value.keys() - fields.keys():
            raise Mismatch(f"{self.name} has no field {', '.join(invented)}")
        # The description requires a few fields that it does not describe.
        fields = dict.fromkeys(shape.get("required", ()), _ANYTHING) | fields
        blanks = {name: _blank(fields[name]) for name in shape.get("required", ()) if name not in value}
        return {name: self._completed(fields[name], item) for name, item in (blanks | value).items()}


@functools.cache
def operation(method, template) -> Operation:
    return Operation(method, template)


@functools.cache
def path_pattern(template):
    return re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template))


@functools.cache
def _description():
    return json.loads(DESCRIPTION.read_bytes())


@functools.cache
def _component(reference):
    return _inlined(functools.reduce(dict.__getitem__, reference.split("/")[1:], _description()))


def _inlined(node):
    """With references resolved, and OpenAPI's `nullable` in the terms of JSON Schema."""
    if isinstance(node, list):
        return [_inlined(item) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _component(node["$ref"])
    inlined = {key: _inlined(item) for key, item in node.items() if key not in ("example", "examples")}
    return {"anyOf": [{"type": "null"}, inlined]} if node.get("nullable") is True else inlined


def _json_schema(spec):
    return spec.get("content", {}).get("application/json", {}).get("schema")


def _shape(schema, kind):
    """The first alternative of this type, with the parts of an `allOf` put together."""
    if "allOf" in schema:
        parts = [_shape(part, kind) for part in schema["allOf"]]
        return {
            "properties": {
                name: field for part in parts for name, field in part.get("properties", {}).items()
            },
            "required": [name for part in parts for name in part.get("required", ())],
        }
    if schema.get("type") == kind:
        return schema
    shapes = (_shape(choice, kind) for choice in schema.get("anyOf", schema.get("oneOf", ())))
    return next(filter(None, shapes), {})


def _blank(schema):
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return _blank(choices[0])
    if "enum" in schema:
        return schema["enum"][0]
    return None if schema.get("type") == "null" else _BLANKS[schema.get("type", "object")]
