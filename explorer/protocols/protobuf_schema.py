"""Decodes protobuf messages by their descriptors, so their fields are named and typed."""

import json
from functools import lru_cache
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from overdub.explorer.model.descriptors import DescriptorSets, pool_of
from overdub.explorer.protocols.fields import MAX_DEPTH, Undecodable, Value, member
from overdub.explorer.protocols.protobuf import Collector

_ANY = "google.protobuf.Any"


@lru_cache(maxsize=256)
def message_type(sets: DescriptorSets, path: str, is_answer: bool) -> Descriptor | None:
    """`path` is a call's, as in /shop.Shop/GetItem."""
    service, _, name = path.rpartition("/")
    if not path.isascii():
        return None
    try:
        method = pool_of(sets).FindServiceByName(service.rpartition("/")[2]).methods_by_name[name]
    except KeyError:
        return None
    found: Descriptor = method.output_type if is_answer else method.input_type
    return found


def add_typed(collector: Collector, path: str, kind: Descriptor, data: bytes) -> None:
    """A message that is not of its type is decoded by number."""
    if (message := _parsed(kind, data)) is None:
        collector.add_message(path, data)
    else:
        _add_message(collector, path, message, 0)


def _parsed(kind: Descriptor, data: bytes) -> Message | None:
    try:
        return GetMessageClass(kind).FromString(data)
    except DecodeError:
        return None


def _add_message(collector: Collector, path: str, message: Message, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise Undecodable
    kind: Any = message.DESCRIPTOR
    values: dict[Any, Any] = {
        one: one.default_value
        for one in kind.fields
        if not one.has_presence and not one.is_repeated
    }
    values.update(message.ListFields())
    for field in sorted(values, key=lambda one: one.number):
        place, value = (
            member(path, field.full_name if field.is_extension else field.name),
            values[field],
        )
        if kind.full_name == _ANY and field.name == "value":
            packed = _unpacked(kind.file.pool, getattr(message, "type_url", ""), value)
            value = value if packed is None else packed
        if field.message_type and field.message_type.GetOptions().map_entry:
            entry = field.message_type.fields_by_name["value"]
            for key in sorted(value):
                _add_value(collector, member(place, str(key)), entry, value[key], depth)
        elif field.is_repeated:
            for index, one in enumerate(value):
                _add_value(collector, f"{place}[{index}]", field, one, depth)
        else:
            _add_value(collector, place, field, value, depth)
    for field in values:
        (message.ClearExtension if field.is_extension else message.ClearField)(
            field if field.is_extension else field.name
        )
    if (unknown := message.SerializePartialToString()) or not values:
        collector.add_message(path, unknown)


def _unpacked(pool: DescriptorPool, url: str, data: bytes) -> Message | None:
    try:
        return _parsed(pool.FindMessageTypeByName(url.rpartition("/")[2]), data)
    except KeyError:
        return None


def _add_value(
    collector: Collector, path: str, field: FieldDescriptor, value: Any, depth: int
) -> None:
    if isinstance(value, Message):
        _add_message(collector, path, value, depth + 1)
    else:
        collector.add(path, _scalar(field, value))


def _scalar(field: FieldDescriptor, value: Any) -> Value:
    if isinstance(value, bytes):
        return value
    if field.enum_type and (known := field.enum_type.values_by_number.get(value)):
        return str(known.name)
    return json.dumps(value, ensure_ascii=False)
