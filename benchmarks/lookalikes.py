"""Collections that resemble a database's own, as a company's copies and side systems would.

A copy of a real collection (`legacy_orders`) holds some of its documents, with about two thirds
of their fields and a few of its own. The others are common business records.
"""

import random
from datetime import UTC, datetime, timedelta
from typing import Any

from bson import ObjectId
from pymongo.database import Database

from mango.core.query import Document

DOCUMENTS = 20
SEED = 7

_SYSTEMS = """
crm legacy erp staging archive import partner mobile analytics backup sandbox billing marketing
finance pos emea apac vendor sync etl raw tmp demo qa ops portal shop dw export mirror intl b2b
retail franchise pilot lab migration reporting intake feed
"""
_PATTERNS = [f"{system}_{{}}" for system in _SYSTEMS.split()]
_PATTERNS += ["{}_old", "{}_v1", "{}_2019", "{}_copy", "{}_history"]
_RECORDS = {
    "orders": "customer_id status total_amount currency channel created_at",
    "payments": "order_id amount currency method status paid_at",
    "customers": "name email city country tier created_at",
    "users": "name email role status country last_login_at",
    "products": "name sku category price rating stock_count",
    "invoices": "customer_id amount tax_amount status issued_at due_at",
    "shipments": "order_id carrier status weight city delivered_at",
    "tickets": "customer_id subject priority status opened_at",
    "events": "user_id type channel occurred_at",
    "reviews": "product_id user_id rating subject created_at",
    "employees": "name email role city salary hired_at",
    "accounts": "name tier balance currency status",
    "contacts": "account_id name email city country",
    "subscriptions": "customer_id tier price status started_at",
    "refunds": "payment_id amount status created_at",
    "campaigns": "name channel budget status started_at",
    "suppliers": "name country rating status",
    "stores": "name city country opened_at",
    "sessions": "user_id channel duration started_at",
    "assets": "name type serial status price installed_at",
    "leads": "name email channel score status",
    "contracts": "account_id amount status signed_at",
    "tasks": "employee_id subject priority status due_at",
    "notifications": "user_id type channel sent_at",
}
_CHOICES = {
    "status": "active pending cancelled delivered failed closed open",
    "currency": "EUR USD GBP",
    "channel": "web mobile store email phone",
    "method": "card cash transfer",
    "city": "London Berlin Paris Denver Milan Seattle",
    "country": "DE FR IT US GB ES",
    "tier": "bronze silver gold",
    "role": "admin manager member",
    "priority": "low normal high urgent",
    "category": "electronics home office toys",
    "type": "view click alert update",
}
_OWN_FIELDS = ("source_system", "batch_number", "synced_at", "external_code", "revision")


def add_lookalikes(database: Database[Document], real: list[str], count: int) -> None:
    """Bring the look-alikes up to `count`. The same ones are made on every run."""
    bases = list(dict.fromkeys([*real, *_RECORDS]))
    names = [(pattern.format(base), base) for pattern in _PATTERNS for base in bases]
    present = set(database.list_collection_names())
    for name, base in [pair for pair in names if pair[0] not in real][:count]:
        if name not in present:
            chance = random.Random(f"{SEED}{name}")
            if base in real:
                documents = _copies(list(database[base].find(limit=DOCUMENTS)), chance)
            else:
                documents = [_record(_RECORDS[base].split(), chance) for _ in range(DOCUMENTS)]
            own = chance.sample(_OWN_FIELDS, 2)
            database[name].insert_many([row | _record(own, chance) for row in documents])


def _copies(documents: list[Document], chance: random.Random) -> list[Document]:
    keys = sorted({key for document in documents for key in document} - {"_id"})
    kept = set(chance.sample(keys, round(len(keys) * 2 / 3)))
    return [{key: row[key] for key in row if key in kept} for row in documents]


def _record(fields: list[str], chance: random.Random) -> Document:
    return {field: _value(field, chance) for field in fields}


def _value(field: str, chance: random.Random) -> Any:
    if field in _CHOICES:
        return chance.choice(_CHOICES[field].split())
    if field.endswith("_id"):
        return ObjectId(chance.randbytes(12))
    if field.endswith("_at"):
        return datetime(2023, 1, 1, tzinfo=UTC) + timedelta(hours=chance.randrange(20_000))
    if field in ("name", "email", "sku", "serial", "subject", "carrier", "external_code"):
        return f"{field}-{chance.randrange(10_000)}"
    return round(chance.uniform(1, 500), 2)
