"""Small databases of awkward shapes: camelCase, codes, nulls, text dates and rival fields."""

from datetime import UTC, datetime, timedelta
from itertools import cycle, islice

from mango.core.clock import Clock

CLOCK = Clock(now=datetime(2025, 6, 18, 12, tzinfo=UTC))
START = datetime(2024, 1, 1, 23, 30, tzinfo=UTC)


def pick(number, *options):
    return options[number % len(options)]


def visit(n):
    admitted = START + timedelta(days=9 * n)
    return {
        "_id": n,
        "visitNo": 1000 + n,
        "patient": {
            "fullName": f"{pick(n, 'Ada', 'Bo', 'Cy', 'Di', 'E')} {pick(n, 'May', 'Young', 'Lee')}",
            "age": 5 + n * 7 % 80,
            "sex": pick(n, "F", "M"),
            "homeCity": pick(n, "Leeds", "York", "Bath", "New York"),
        },
        "clinicCity": pick(n, "Leeds", "Hull", "Hull"),
        "department": pick(n, "Cardiology", "Oncology", "General Surgery", "cardiology", None),
        "triageCode": pick(n, 1, 2, 3),
        "isInsured": pick(n, True, False, True, None),
        "admittedAt": admitted,
        "dischargedAt": admitted + timedelta(days=n % 40) if n % 6 else None,
        "costCents": 1000 * (n + 1),
        "waitMinutes": n * 3 % 50 if n % 7 else None,
        "procedures": [
            {"kind": kind, "fee": 10.0 * (n % 9 + at)}
            for at, kind in enumerate(islice(cycle(["x-ray", "scan", "biopsy"]), n % 3, n % 5))
        ],
    }


def book(n):
    return {
        "_id": n,
        "title": pick(n, "Open Water", "The Last Day", "Red", "Dune", "Emma") + f" {n}" * (n > 4),
        "author": pick(n, "Ann Pike", "Tom Reed", "Ivy Stone", "Ann Pike"),
        "genres": list(pick(n, ["fiction"], ["fiction", "crime"], ["non-fiction"], [], ["crime"])),
        "year": 1990 + n % 35,
        "pages": 100 + 13 * n,
        "price": pick(n, 5.5, 12.0, 20.0, 7.25) + n,
        "rating": pick(n, 3, 4, 5, 2, None),
        "lang": pick(n, "EN", "IT", "NO"),
        "inPrint": pick(n, "Y", "N", "Y"),
        "copies": n % 4,
        "addedOn": f"{START + timedelta(days=11 * n):%Y-%m-%d}",
    }


def loan(n):
    return {
        "_id": n,
        "bookId": n % 12,
        "member": pick(n, "m1", "m2", "m3"),
        "state": pick(n, "returned", "overdue", "open", "not returned", "returned"),
        "loanDate": f"{START + timedelta(days=13 * n):%d/%m/%Y}",
        "fine": pick(n, 0, 2.5, "4.00", 0, 10),
    }


def flight(n):
    left = START + timedelta(days=10 * n)
    return {
        "_id": f"FL{100 + n}",
        "airline": pick(n, "Delta", "United", "Air One"),
        "origin": pick(n, "JFK", "LAX", "SFO"),
        "destination": pick(n, "LAX", "SFO", "JFK", "ORD"),
        "status": pick(n, "landed", "cancelled", "delayed", "landed", "on time"),
        "departureTime": left,
        "arrivalTime": left + timedelta(hours=5),
        "distanceKm": 500 + 90 * n,
        "delay": {"departure": n % 30 - 5, "arrival": n % 45 - 10},
        "seats": {"total": 100 + n % 3 * 50, "sold": 60 + n},
        "fare": {"amount": 100.0 + n, "currency": pick(n, "USD", "EUR")},
        "crew": ["Kim", "Raj", "Zoe"][: 1 + n % 3],
    }


def reading(n):
    return {
        "_id": n,
        "sensor": pick(n, "s1", "s2", "s3"),
        "ts": int((START + timedelta(days=10 * n)).timestamp()),
        "metric": pick(n, "temperature", "humidity"),
        "value": 10.0 + n,
        "minTemp": n % 10 - 3,
        "maxTemp": n % 10 + 9,
    }


WORLD = {
    "patientVisits": [visit(n) for n in range(60)],
    "books": [book(n) for n in range(48)],
    "loans": [loan(n) for n in range(40)],
    "flights": [flight(n) for n in range(54)],
    "readings": [reading(n) for n in range(50)],
}
