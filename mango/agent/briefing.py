"""The part of the system prompt that is chosen for each question."""

from collections.abc import Sequence
from dataclasses import dataclass

from mango.agent.prompt import PRIVATE_MODE
from mango.agent.setting import TurnSetting
from mango.core.query import Document
from mango.memory.recall import recall
from mango.schema.context import question_context


@dataclass(frozen=True, kw_only=True)
class Briefing:
    text: str
    described: Sequence[str]
    memory_used: list[Document]


async def brief(question: str, setting: TurnSetting) -> Briefing:
    limits, gateway = setting.config.limits, setting.gateway
    recalled = await recall(
        setting.memory,
        question,
        setting.policy,
        gateway,
        examples=limits.training_top_k,
        others=limits.memory_top_k,
    )
    sections, described = [recalled.render()], []
    if gateway is None:
        now = setting.clock.local_now
        sections.append(f"Today is {now:%A %Y-%m-%d}, in the time zone {setting.clock.time_zone}.")
    else:
        previous = [setting.last_query["collection"]] if setting.last_query else []
        context = await question_context(
            question,
            gateway.schema,
            setting.clock,
            top_k=limits.schema_top_k,
            always_all=limits.schema_always_all,
            pinned=[*previous, *recalled.collections],
            embedder=setting.config.embedder,
        )
        sections.append(context.text)
        described = list(context.collections)
    if setting.policy.private:
        sections.append(PRIVATE_MODE)
    text = "\n\n".join(section for section in sections if section)
    return Briefing(text=text, described=described, memory_used=recalled.used)
