"""The background jobs of sources."""

from django.db import transaction
from django.template.defaultfilters import pluralize

from agent.jobs.kinds import JobRun, background_job
from agent.models import Source
from agent.sources.manage import save_surveyed, survey
from agent.sources.profiles import load_profiles
from agent.sources.runtime import source_uri


@background_job("Profile the source", permission="agent.change_source")
def profile_source(run: JobRun) -> str:
    source = run.source
    found = survey(source_uri(source), load_profiles(source), run.progress)
    with transaction.atomic():
        same = Source.objects.filter(pk=source.pk, encrypted_uri=source.encrypted_uri)
        if same.select_for_update().first() is None:
            return "The connection was changed meanwhile, so nothing was kept."
        save_surveyed(source, found)
    count = len(found.profiles)
    return f"Profiled {count:,} collection{pluralize(count)}."
