"""Decodes each store's requests, and refuses whatever breaks its contract or default limits."""

import collections
import dataclasses
import gzip
import pathlib
import re
import string
import struct
import subprocess
import time
import uuid
from typing import Any, Iterable, Iterator

import snappy  # type: ignore[import]
from google.protobuf import descriptor_pb2, json_format, message_factory  # type: ignore[import]

STALE_MARKER = 0x7FF0000000000002


def load_messages() -> dict[str, Any]:
    compiled = subprocess.check_output(
        ["protoc", "-o/dev/stdout", "stores.proto"], cwd=pathlib.Path(__file__).parent
    )
    return message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(compiled).file)


MESSAGES = load_messages()


@dataclasses.dataclass
class Record:
    """A profile, or a sample of a metric."""

    labels: dict[str, str]
    start_ns: int
    duration_ns: int = 0
    id: str = ""
    plain_bytes: int = 0
    pprof: bytes = b""
    # By the sample's own labels and its leaf function, less any number at its end.
    totals: dict[tuple[str, str], Any] = dataclasses.field(default_factory=collections.Counter)


def require(condition: object, rule: str) -> None:
    if not condition:
        raise ValueError(rule)


def read_labels(pairs: Iterable[Any]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for pair in pairs:
        require(re.fullmatch(r"[a-zA-Z_]\w{0,1023}", pair.name, re.ASCII), "legal label names")
        require(pair.name not in labels, "unique label names")
        require(0 < len(pair.value.encode()) <= 2048, "label values of 1 to 2,048 bytes")
        labels[pair.name] = pair.value
    require("__name__" in labels, "a __name__")
    return labels


def add_sample(record: Record, labels: dict[str, str], frames: list[str], value: int) -> None:
    require(0 < len(frames) <= 1000 and all(frames), "1 to 1,000 named frames")
    require(value > 0, "positive values")
    require(len(record.labels) + len(labels) <= 30, "30 labels at most")
    own = ",".join(f"{key}={text}" for key, text in sorted(labels.items()))
    record.totals[own, frames[0].rstrip(string.digits)] += value


def check_profile(record: Record, sample_count: int) -> Record:
    require(sample_count <= 16_000, "16,000 samples at most")
    require(-3600e9 < record.start_ns - time.time_ns() < 600e9, "a recent time")
    is_level = record.labels["type"].startswith("inuse_")
    require((record.duration_ns == 0) == is_level, "a duration for a delta, and none for a level")
    return record


def type_id(strings: Any, *types: Any) -> str:
    return ":".join(strings[index] for each in types for index in (each.type, each.unit))


def read_pprof(labels: dict[str, str], raw: bytes, profile_id: str = "") -> Record:
    plain = gzip.decompress(raw)
    pprof = MESSAGES["Pprof"].FromString(plain)
    strings = list(pprof.strings)
    require(strings[0] == "", "an empty first string")
    for table in pprof.mappings, pprof.locations, pprof.functions:
        require([row.id for row in table] == list(range(1, len(table) + 1)), "ids from 1 to n")
    require(all(mapping.has_functions for mapping in pprof.mappings), "has_functions")
    require(pprof.HasField("period_type"), "a period type, without which Parca crashes")
    kind = type_id(strings, *pprof.sample_types, pprof.period_type)
    require(re.fullmatch(r"\w+:\w+:\w*:\w*", kind), "one sample type, without - or :")
    record = Record(
        labels | {"type": kind}, pprof.time_nanos, pprof.duration_nanos, profile_id, len(plain), raw
    )
    names = [strings[pprof.functions[at.lines[0].function - 1].name] for at in pprof.locations]
    for sample in pprof.samples:
        own = {strings[label.key]: strings[label.str] or label.num for label in sample.labels}
        add_sample(record, own, [names[at - 1] for at in sample.locations], *sample.values)
    return check_profile(record, len(pprof.samples))


def pyroscope(body: bytes) -> Iterator[Record]:
    for series in MESSAGES["Pyroscope"].FromString(body).series:
        labels = read_labels(series.labels)
        require(labels.pop("__delta__") == "false" and labels["service_name"], "__delta__=false")
        for sample in series.samples:
            require(str(uuid.UUID(sample.id)) == sample.id, "a UUID")
            yield read_pprof(labels, sample.raw_profile, sample.id)


def parca(body: bytes) -> Iterator[Record]:
    """Parca keeps the labels of a series, and drops those of its samples."""
    for series in MESSAGES["Parca"].FromString(body).series:
        for sample in series.samples:
            record = read_pprof(read_labels(series.labels.labels), sample.raw_profile)
            labelled, record.totals = record.totals, collections.Counter()
            for (_, leaf), value in labelled.items():
                record.totals["", leaf] += value
            yield record


def from_parca_json(body: bytes) -> bytes:
    return bytes(json_format.Parse(body or "{}", MESSAGES["Parca"]()).SerializeToString())


def read_otlp_profile(labels: dict[str, str], profile: Any, tables: Any) -> Record:
    strings = tables.strings
    kind = type_id(strings, profile.sample_type, profile.period_type)
    scale = profile.period if kind == "samples:count:cpu:nanoseconds" else 1
    require(len(profile.profile_id) == 16, "an id of 16 bytes")
    require(profile.HasField("period_type") and profile.samples, "what Parca demands")
    record = Record(labels | {"type": kind}, profile.time_unix_nano, profile.duration_nano)
    record.id = profile.profile_id.hex()
    for sample in profile.samples:
        attributes = [tables.attributes[index] for index in sample.attributes]
        own = {strings[each.key]: each.value.string_value for each in attributes}
        lines = [tables.locations[at].lines[0] for at in tables.stacks[sample.stack].locations]
        frames = [strings[tables.functions[line.function].name] for line in lines]
        before = [strings[tables.functions[line.function - 1].name] for line in lines]
        require(before == frames, "the same names for Parca, which reads the row before")
        add_sample(record, own, frames, scale * sum(sample.values))
    return check_profile(record, len(profile.samples))


def check_as_otlp_1_9(plain: bytes) -> None:
    """Fails where Pyroscope 1.19 does. Whatever passes, it would store with wrong values."""
    links = MESSAGES["Otlp"].FromString(plain).dictionary.links
    for resource in MESSAGES["OldOtlp"].FromString(plain).resource_profiles:
        for sample in resource.scope_profiles[0].profiles[0].samples:
            require(sample.values, "sample value is required")
            require(0 <= sample.link < len(links), "could not access link")


def otlp(plain: bytes) -> Iterator[Record]:
    request = MESSAGES["Otlp"].FromString(plain)
    tables = request.dictionary
    if not plain:
        return
    require(tables.strings[0] == "", "an empty first string")
    for name in "mappings", "locations", "functions", "links", "attributes", "stacks":
        require(getattr(tables, name)[0].ByteSize() == 0, f"an empty first entry in {name}")
    require(all(at.mapping < len(tables.mappings) for at in tables.locations), "known mappings")
    unbooked_bytes = len(plain)
    for resource in request.resource_profiles:
        labels = {each.key: each.value.string_value for each in resource.resource.attributes}
        labels["service_name"] = labels.pop("service.name")
        for scope in resource.scope_profiles:
            for profile in scope.profiles:
                record = read_otlp_profile(labels, profile, tables)
                record.plain_bytes, unbooked_bytes = unbooked_bytes, 0
                yield record


def otlp_traces(body: bytes) -> Iterator[Record]:
    """Gives a record for each trace, with the seconds of each span."""
    for resource in MESSAGES["OtlpTraces"].FromString(body).resource_spans:
        labels = {each.key: each.value.string_value for each in resource.resource.attributes}
        spans = [span for scope in resource.scope_spans for span in scope.spans]
        (root,) = (span for span in spans if not span.parent_span_id)
        require(len({span.span_id for span in spans}) == len(spans), "distinct span ids")
        record = Record(labels, root.start_time_unix_nano, id=root.trace_id.hex())
        for span in spans:
            require(span.trace_id == root.trace_id and len(span.trace_id) == 16, "one trace id")
            require(len(span.span_id) == 8 and any(span.span_id), "span ids of 8 bytes")
            require(span.parent_span_id in (b"", root.span_id), "known parents")
            duration_ns = span.end_time_unix_nano - span.start_time_unix_nano
            require(duration_ns >= 0, "no span that ends before it starts")
            record.totals[f"trace={record.id}", span.name] = duration_ns / 10**9
        yield record


def remote_write(body: bytes) -> Iterator[Record]:
    for series in MESSAGES["RemoteWrite"].FromString(snappy.uncompress(body)).series:
        labels = read_labels(series.labels)
        require(list(labels) == sorted(labels), "sorted labels")
        for sample in series.samples:
            (value,) = struct.unpack("d", struct.pack("Q", sample.value_bits))
            record = Record(labels, sample.timestamp * 10**6, plain_bytes=series.ByteSize())
            record.totals["", "stale" if sample.value_bits == STALE_MARKER else "live"] = value
            yield record
