"""A DNS server on loopback whose answers depend on a domain's first label.

`nomail` does not exist, `nullmx` takes no mail, `nomx` has only an address, and `bare` has nothing.
Every other domain has a mail exchanger.
"""

import socketserver
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from dnslib import QTYPE, RCODE, RR, DNSRecord

from forewarn_cli.local.fakes import background

_SOA = "ns.invalid. admin.invalid. 1 3600 600 86400 3600"


@dataclass
class Dns:
    misbehave: Callable[[str], str | None] = lambda _: None  # servfail, silence or None
    records: dict[tuple[str, str], list[str]] = field(default_factory=dict)  # by name and type
    questions: list[tuple[str, str]] = field(default_factory=list)


@contextmanager
def serving(dns: Dns, port: int = 0) -> Iterator[str]:
    """Yields HOST:PORT."""

    def handle(request: Any, client: Any, _: Any) -> Any:
        packet, socket = request
        if reply := _answer(dns, DNSRecord.parse(packet)):
            socket.sendto(reply.pack(), client)

    with socketserver.UDPServer(("127.0.0.1", port), handle) as server, background.running(server):
        yield f"127.0.0.1:{server.server_address[1]}"


def _answer(dns: Dns, query: Any) -> Any:
    name, kind = str(query.q.qname).rstrip(".").lower(), QTYPE[query.q.qtype]
    dns.questions.append((name, kind))
    reply, label = query.reply(), name.partition(".")[0]
    if misbehaviour := dns.misbehave(name):
        reply.header.rcode = RCODE.SERVFAIL
        return None if misbehaviour == "silence" else reply
    usual = {
        "nomail": {},
        "bare": {},
        "nullmx": {"MX": ["0 ."]},
        "nomx": {"A": ["192.0.2.1"]},
    }.get(label, {"MX": ["10 mx.example.com."]})
    for data in dns.records.get((name, kind), usual.get(kind, [])):
        reply.add_answer(*RR.fromZone(f"{name}. 3600 IN {kind} {data}"))
    if not reply.rr:
        reply.add_auth(*RR.fromZone(f"{name}. 3600 IN SOA {_SOA}"))
        reply.header.rcode = RCODE.NXDOMAIN if label == "nomail" else RCODE.NOERROR
    return reply
