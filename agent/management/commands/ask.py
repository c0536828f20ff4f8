import json
from argparse import ArgumentParser
from typing import Any

from django.contrib.auth import get_user_model
from django.core.management import BaseCommand, CommandError

from agent.management.progress import profiling_progress
from agent.models import Turn


class Command(BaseCommand):
    help = "Answer one question."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("question")
        parser.add_argument("--source", help="May be left out when there is only one.")
        parser.add_argument("--user", help="Ask with this person's access, not the operator's.")
        parser.add_argument("--json", action="store_true", help="Print the body of POST /ask.")

    def handle(self, *args: Any, question: str, **options: Any) -> None:
        from agent.management.printing import print_turn
        from agent.sources.manage import ensure_configured_source

        user_id = None if options["user"] is None else _user_id(options["user"])
        with profiling_progress(self.stderr) as progress:
            ensure_configured_source(progress)
        shown = _answer(user_id, question, options["source"])
        if options["json"]:
            self.stdout.write(json.dumps(shown, indent=2))
        if shown["status"] == Turn.Status.FAILED:
            raise CommandError(shown["error"]["message"])
        if not options["json"]:
            print_turn(shown, self.stdout)


def _user_id(username: str) -> int:
    user = get_user_model().objects.filter(username=username, is_active=True).first()
    if user is None:
        raise CommandError(f"There is no active user '{username}'. See 'mango access export'.")
    return user.pk


def _answer(user_id: int | None, question: str, source: str | None) -> dict[str, Any]:
    from agent.access import own_turn
    from agent.turns.actions import cancel_turn, start_turn
    from agent.turns.follow import wait_for
    from agent.turns.presenter import Presenter
    from agent.turns.service import DRAIN_SECONDS
    from agent.turns.supervisor import supervisor

    turn = start_turn(user_id, question, source=source)
    try:
        supervisor.loop.wait(wait_for(turn))
    except KeyboardInterrupt:
        cancel_turn(user_id, turn.pk)
        raise
    finally:
        supervisor.drain(DRAIN_SECONDS)
    return Presenter(user_id).turn(own_turn(user_id, turn.pk))
