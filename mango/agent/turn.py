"""One question, from its first hook to its last, however it ends."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any

from mango.access.middleware import HookChain
from mango.agent.autosave import auto_save
from mango.agent.config import AgentConfig
from mango.agent.figures import unsupported_figures
from mango.agent.history import History, PastTurn, compact
from mango.agent.loop import Ending, Events, Loop, LoopOptions
from mango.agent.outcome import TurnOutcome
from mango.agent.replies import CORRECTIONS, evidence
from mango.agent.setting import TurnSetting, settle
from mango.agent.state import Decision, Event, TurnState
from mango.core import ejson
from mango.core.errors import AccessDenied, HookFailed, MangoError
from mango.llm import Message
from mango.memory import MemoryService
from mango.tools import Tool


class Turn:
    """Made by `MangoAgent.begin` or `resume`. `outcome` is set once `events` has ended."""

    def __init__(
        self,
        state: TurnState,
        *,
        config: AgentConfig,
        hooks: HookChain,
        history: History,
        memory: MemoryService | None,
        options: LoopOptions,
        extra_tools: Sequence[Tool] = (),
        decision: Decision | None = None,
    ) -> None:
        self.outcome: TurnOutcome | None = None
        self.loop: Loop | None = None
        self.hooks = hooks
        self._state = state
        self._config = config
        self._history = history
        self._memory = memory
        self._options = options
        self._extra_tools = extra_tools
        self._decision = decision
        self._closed = False

    def stage_every_call(self, *extra_tools: Tool) -> None:
        self._options = replace(self._options, stepping=True)
        self._extra_tools = (*self._extra_tools, *extra_tools)

    async def run(self) -> TurnOutcome:
        async for _ in self.events():
            pass
        assert self.outcome is not None
        return self.outcome

    async def events(self) -> Events:
        """The turn's events. A failure is raised, and leaves the history as it was."""
        try:
            setting = await self._settle()
            loop = self.loop = Loop(self._state, setting, self._options)
            if self._decision is not None:
                loop.decide(self._decision)
            while loop.ending is None:
                async with aclosing(loop.step()) as events:
                    async for event in events:
                        yield event
            closing = await self._end(loop.ending, loop, setting)
        except BaseException as error:
            await self._abort(error)
            raise
        for event in closing:
            yield event

    async def _settle(self) -> TurnSetting:
        setting = await settle(
            self._config,
            self.hooks,
            history=self._history,
            memory=self._memory,
            extra_tools=self._extra_tools,
            started_under=self._state.policy,
        )
        self._state.policy = setting.policy
        await self._config.introspect()
        return setting

    async def _end(self, ending: Ending, loop: Loop, setting: TurnSetting) -> list[Event]:
        """Settle everything before the last events go out, as a caller may stop at any of them."""
        state = self._state
        if ending.status == "awaiting_approval":
            call = state.pending[0]
            self.outcome = self._outcome(
                ending, shown=loop.shows_early, staged=call, paused=state.to_dict()
            )
            request = {"tool_name": call.tool_name, "tool_args": call.tool_args}
            return [
                {"type": "approval_required", **request, "reason": ending.text},
                self.outcome.done_event(),
            ]
        kept = ending.status != "cancelled"
        try:
            if kept:
                ending = replace(ending, text=await self.hooks.before_answer(ending.text))
        except AccessDenied as denial:
            state.denials.append({"tool_name": None, "reason": denial.message})
            ending, kept = Ending("declined", f"The answer was withheld. {denial.message}"), False
        if ending.answered_by == "model":
            unchecked = {"unchecked_figures": self._unchecked_figures(ending.text, setting)}
            ending = replace(ending, details=ending.details | unchecked)
        outcome = self.outcome = self._outcome(ending, shown=kept)
        self._closed = True
        await self.hooks.after_turn(outcome)
        if kept:
            past_turn = await self._remember(ending, setting)
            self._history.add(past_turn)
            self.outcome = replace(outcome, past_turn=past_turn)
        held_back = [] if loop.shows_early else outcome.results
        return [
            *({"type": "result", **result} for result in held_back),
            *loop.words.finish(ending.text),
            {"type": "answer", "text": ending.text},
            outcome.done_event(),
        ]

    async def _abort(self, error: BaseException) -> None:
        if isinstance(error, asyncio.CancelledError | GeneratorExit | KeyboardInterrupt):
            ending = Ending("cancelled", "Stopped.")
        elif isinstance(error, MangoError):
            ending = Ending("failed", error.message)
        else:
            ending = Ending("failed", "Something went wrong inside Mango.")
        self.outcome = self._outcome(ending, shown=False, error=error)
        if not self._closed:
            self._closed = True
            # The chain has logged it, and the first failure is the one to report.
            with suppress(HookFailed, AccessDenied):
                await self.hooks.after_turn(self.outcome)

    async def _remember(self, ending: Ending, setting: TurnSetting) -> PastTurn:
        state = self._state
        if ending.answered_by == "model" and self._memory is not None and state.findings:
            state.saved_entry_id = await auto_save(state, setting, ending.text)
        elif state.findings:
            # "That was wrong" is about this answer, and must not delete an earlier one's query.
            state.saved_entry_id = None
        # Mango's own wording quotes values, which a model in private mode must not meet later.
        quotes_values = setting.policy.private and ending.answered_by != "model"
        said = "(The person was shown the outcome.)" if quotes_values else ending.text
        messages = [m for m in state.messages if m.content not in CORRECTIONS.values()]
        return PastTurn(
            messages=compact([*messages, Message("assistant", said or "(No answer.)")]),
            policy=setting.policy,
            last_query=state.findings[-1]["result"]["query"] or None if state.findings else None,
            last_result=state.findings[-1]["result"] if state.findings else None,
            saved_entry_id=state.saved_entry_id,
        )

    def _unchecked_figures(self, answer: str, setting: TurnSetting) -> list[str]:
        findings = self._state.findings
        sources = [*evidence(setting, self._state), *(ejson.dumps(f["result"]) for f in findings)]
        return list(dict.fromkeys(figure.text for figure in unsupported_figures(answer, sources)))

    def _outcome(self, ending: Ending, *, shown: bool, **more: Any) -> TurnOutcome:
        state = self._state
        return TurnOutcome(
            ending.text,
            list(state.tool_calls_made),
            state.input_tokens,
            state.output_tokens,
            state.iterations,
            len(state.memory_used) + (ending.answered_by == "verified"),
            state.retries_made,
            status=ending.status,
            answered_by=ending.answered_by,
            results=[finding["result"] for finding in state.findings] if shown else [],
            question=state.question,
            policy=state.policy,
            cached_tokens=state.cached_tokens,
            details={"memory_used": state.memory_used, **ending.details} if shown else {},
            denials=list(state.denials),
            **more,
        )
