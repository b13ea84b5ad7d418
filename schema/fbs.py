"""Read the plain subset of the FlatBuffers schema language that tflite.fbs is written in."""

import re
from dataclasses import dataclass, field

DECLARATION = re.compile(r"(enum|union|table) (\w+)(?: : (\w+))? \{(.*?)\}", re.DOTALL)
FIELD = re.compile(r"(\w+): (\[?)(\w+)\]?(?: = (\S+?))?( \(deprecated\))?;")


@dataclass
class Field:
    name: str
    type: str
    is_vector: bool
    default: str
    slot: int


@dataclass
class Schema:
    enums: dict[str, list[str]] = field(default_factory=dict)
    enum_types: dict[str, str] = field(default_factory=dict)
    unions: dict[str, list[str]] = field(default_factory=dict)
    tables: dict[str, list[Field]] = field(default_factory=dict)


def parse(text: str) -> Schema:
    schema = Schema()
    for kind, name, base, body in DECLARATION.findall(re.sub(r"//.*", "", text)):
        if kind == "table":
            schema.tables[name] = parse_fields(body, schema)
        elif kind == "union":
            schema.unions[name] = re.findall(r"\w+", body)
        else:
            schema.enums[name] = re.findall(r"\w+", body)
            schema.enum_types[name] = base
    return schema


def parse_fields(body: str, schema: Schema) -> list[Field]:
    fields = []
    slot = 0
    for name, bracket, type_name, default, deprecated in FIELD.findall(body):
        if type_name in schema.unions:  # A hidden tag takes the slot before a union.
            fields.append(Field(f"{name}_type", "ubyte", False, "0", slot))
            slot += 1
        if not deprecated:
            fields.append(Field(name, type_name, bool(bracket), default or "0", slot))
        slot += 1
    return fields
