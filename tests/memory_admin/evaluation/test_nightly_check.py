from datetime import timedelta

from django.utils import timezone

from agent.jobs.schedule import queue_nightly
from agent.models import Job
from agent.sources.manage import refresh_source
from agent.tasks import profile_source
from memory_admin.models import Example
from memory_admin.tasks import check_examples
from tests.memory_admin.evaluation.library import count, train
from tests.support.jobs import run_queued

EXAMPLES = {"How many are lent?": count(lent=True), "How many are on art?": count(shelf="art")}


def broken():
    return list(Example.objects.exclude(broken_at=None).values_list("question", flat=True))


def night(number, kind=check_examples):
    queue_nightly(timezone.now() + timedelta(days=number))
    run_queued()
    return Job.objects.filter(kind=kind.name).first()


def test_a_renamed_field_breaks_an_example_overnight_and_mending_it_clears_that(source, database):
    train(source, EXAMPLES)
    database.books.update_many({}, {"$rename": {"lent": "on_loan"}})
    assert night(1).outcome == "Checked 2 examples: 1 broken."
    assert broken() == ["How many are lent?"]

    database.books.update_many({}, {"$rename": {"on_loan": "lent"}})
    night(2)
    assert broken() == []


def test_a_refresh_has_the_examples_checked(source, database):
    train(source, EXAMPLES)
    database.books.drop()
    refresh_source(source)
    run_queued()

    assert len(broken()) == 2


def test_an_outage_marks_nothing(source, mongo_client):
    train(source, EXAMPLES)
    outage = {"failCommands": ["aggregate", "listCollections"], "closeConnection": True}
    mongo_client.admin.command("configureFailPoint", "failCommand", mode="alwaysOn", data=outage)
    try:
        job = night(1, profile_source)
    finally:
        mongo_client.admin.command("configureFailPoint", "failCommand", mode="off")

    assert job.state == "failed" and broken() == []
