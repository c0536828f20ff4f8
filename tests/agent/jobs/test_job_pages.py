from agent.models import Job
from agent.tasks import profile_source
from tests.support.cast import browser_client, grant, person
from tests.support.jobs import greet, linger, run_queued

JOBS = "/admin/agent/job/"


def test_a_failed_job_shows_why_and_can_be_run_again(root):
    job = greet.queue(fault="expected")
    run_queued()
    assert "canary-detail" in root.get(JOBS).text
    assert "Run again" in root.get(f"{JOBS}{job.pk}/change/").text
    assert root.get(f"{JOBS}{job.pk}/again/").status_code == 405

    assert "Waiting for a worker" in root.post(f"{JOBS}{job.pk}/again/", follow=True).text
    again = Job.objects.get(state="queued")
    assert (again.arguments, again.requested_by.username) == ({"fault": "expected"}, "root")
    assert "was cancelled" in root.post(f"{JOBS}{again.pk}/cancel/", follow=True).text
    assert root.get(f"{JOBS}nonsense/change/").status_code == 404


def test_a_steward_sees_only_memory_jobs_of_sources_that_they_see_whole(source, steward):
    checking, profiling = linger.queue(source), profile_source.queue(source)
    regional = person("regional", "Stewards")
    grant(steward, source)
    grant(regional, source, "orders", rows={"region": "EU"})
    whole, narrow = browser_client(steward), browser_client(regional)

    assert list(whole.get(JOBS).context["cl"].result_list) == [checking]
    assert list(narrow.get(JOBS).context["cl"].result_list) == []
    for client, job in ((whole, profiling), (narrow, checking)):
        assert client.get(f"{JOBS}{job.pk}/change/").status_code == 404
        assert client.post(f"{JOBS}{job.pk}/cancel/").status_code == 404


def test_seeing_every_job_does_not_let_one_run_them(source):
    job = profile_source.queue(source)
    watcher = browser_client(person("watcher", permissions=["agent.view_job"], is_staff=True))

    assert "Cancel the job" not in watcher.get(f"{JOBS}{job.pk}/change/").text
    for action in ("again", "cancel"):
        assert watcher.post(f"{JOBS}{job.pk}/{action}/").status_code == 403
