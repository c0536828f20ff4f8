import json

import pytest

from agent.models import Source, StoredProfile
from mango.nosql_runner import CollectionInfo
from mango.schema.model import CollectionProfile, FieldProfile
from mango.schema.storage import profile_to_dict

FIELDS = {
    "orders": ["region", "total", "customer", "customer.email", "items", "items.cost"],
    "payroll": ["salary"],
}


@pytest.fixture
def shop(db):
    """A profiled source that is never connected to."""
    source = Source.objects.create(name="shop")
    for name, paths in FIELDS.items():
        fields = [FieldProfile(segments=tuple(p.split(".")), types={"string": 1}) for p in paths]
        profile = CollectionProfile(info=CollectionInfo(name=name), fields=tuple(fields))
        StoredProfile.objects.create(
            source=source,
            collection=name,
            profile_json=json.dumps(profile_to_dict(profile)),
            version=1,
        )
    return source
