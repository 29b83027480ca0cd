"""Reads what QEMU recorded of a node's network."""
import struct
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path

PODS = IPv4Network("203.0.113.0/24")
TLS_HANDSHAKE = b"\x16\x03"


def frames(pcap: bytes) -> Iterator[bytes]:
    offset = 24
    while offset + 16 <= len(pcap):
        [size] = struct.unpack_from("=I", pcap, offset + 8)
        offset += 16 + size
        if offset <= len(pcap):  # The last may still be being written.
            yield pcap[offset - size:offset]


def streams_between_pods(path: Path) -> list[bytes]:
    """What each side sent on each TCP connection between two pods, in the order of their starts."""
    streams: list[bytearray] = []
    latest: dict[bytes, bytearray] = {}
    for frame in frames(path.read_bytes()):
        ip = frame[14:]
        if frame[12:14] != b"\x08\x00" or ip[9] != 6:
            continue
        if IPv4Address(ip[12:16]) not in PODS or IPv4Address(ip[16:20]) not in PODS:
            continue
        tcp = ip[4 * (ip[0] & 15):int.from_bytes(ip[2:4], "big")]
        ends = ip[12:20] + tcp[:4]
        if tcp[13] & 2:  # SYN
            latest[ends] = bytearray()
            streams.append(latest[ends])
        if payload := tcp[4 * (tcp[12] >> 4):]:  # A side that refuses has sent no SYN.
            latest[ends] += payload
    return [bytes(stream) for stream in streams]
