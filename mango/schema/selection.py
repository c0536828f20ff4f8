"""Which collections a question needs: by names, fields, stored values, meaning and references."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mango.core.embedder import Embedder, EmbedderUnavailable, embed_cached, is_cached
from mango.core.words import terms
from mango.schema.model import CollectionProfile
from mango.schema.values import Phrases, ValueMatch, match_values
from mango.schema.vocabulary import Asked, Vocabulary, vocabulary

logger = logging.getLogger(__name__)

NAME_WEIGHT = 2.5
VALUE_WEIGHT = 1.3
MEANING_WEIGHT = 1.5
# What a match is still worth when a collection already chosen explains the same word.
REPEAT_SHARE = 0.3
LINK_FACTOR = 1.5
LINK_BONUS = 0.35
# A word found in this many names (`legacy`, `crm`, `2019`) marks a family of side collections.
AFFIX_NAMES = 4
AFFIX_FACTOR = 0.5
SHORTLIST = 80
NEW_EMBEDDINGS_PER_QUESTION = 64


@dataclass(eq=False)
class Candidate:
    """`weights` says how well the collection explains each of the question's terms."""

    profile: CollectionProfile
    words: Vocabulary
    weights: dict[str, float]
    values: list[ValueMatch] = field(default_factory=list)
    prior: float = 1.0
    meaning: float = 0.0

    @property
    def score(self) -> float:
        return self.prior * (sum(self.weights.values()) + self.meaning)

    def is_linked(self, other: "Candidate") -> bool:
        return (
            other.profile.name in self.words.references
            or self.profile.name in other.words.references
        )


def rank_collections(
    question: str, profiles: Sequence[CollectionProfile], *, values: bool = True
) -> list[Candidate]:
    """Best first, each judged alone. With `values` off, nothing stored has a say."""
    asked, phrases = Asked(question), Phrases(question)
    candidates = []
    for profile in profiles:
        words = vocabulary(profile)
        matches = match_values(phrases, [profile]) if values else []
        weights = words.field_weights(asked)
        for match in matches:
            weight = VALUE_WEIGHT * (1.0 if match.exact else 0.7)
            for term in terms(question[slice(*match.span)]):
                weights[term] = max(weights.get(term, 0.0), weight)
        candidates.append(Candidate(profile, words, weights, matches))
    holders = Counter(term for candidate in candidates for term in candidate.weights)
    rarity = {
        term: 0.3 + 0.7 * math.log(1 + len(profiles) / count) / math.log(1 + len(profiles))
        for term, count in holders.items()
    }
    affixes = _affixes([candidate.words for candidate in candidates])
    for candidate in candidates:
        weights = candidate.weights
        for term in weights:
            weights[term] *= rarity[term]
        for term, weight in candidate.words.name_weights(asked).items():
            weights[term] = max(weights.get(term, 0.0), NAME_WEIGHT * weight)
        candidate.prior = _prior(candidate, asked, affixes, values=values)
    return _best_first(candidates)


def _affixes(vocabularies: Sequence[Vocabulary]) -> set[str]:
    names = [words.names[0] for words in vocabularies]
    counts = Counter(term for name in names if len(name) > 1 for term in set(name))
    whole = {name[0] for name in names if len(name) == 1}
    return {term for term, n in counts.items() if n >= AFFIX_NAMES or term.isdigit()} - whole


def _prior(candidate: Candidate, asked: Asked, affixes: set[str], *, values: bool) -> float:
    name, *synonyms = candidate.words.names
    unsaid = any(term in affixes and not asked.find(term) for term in name)
    prior = AFFIX_FACTOR if unsaid and not any(asked.share(s) == 1 for s in synonyms) else 1.0
    documents = candidate.profile.documents
    if values and documents is not None:
        prior *= 1 + 0.03 * math.log10(documents) if documents else 0.6
    return prior


def _best_first(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda c: (-c.score, -c.prior, c.profile.name))


async def add_meaning(
    question: str, ranked: list[Candidate], embedder: Embedder
) -> list[Candidate]:
    """Ranked again with similarity of meaning. A large database is embedded a part at a time."""
    new = [c for c in ranked if not is_cached(embedder, c.words.gist)]
    later = set(new[NEW_EMBEDDINGS_PER_QUESTION:])
    compared = [candidate for candidate in ranked if candidate not in later]
    try:
        [asked] = await embed_cached(embedder, [question])
        vectors = await embed_cached(embedder, [c.words.gist for c in compared])
    except EmbedderUnavailable as error:
        logger.info("Choosing collections without meaning: %s", error)
        return ranked
    similarities = [float(asked @ vector) for vector in vectors]
    # Embedders differ in scale, so only the lead over a middling collection counts.
    middle, best = sorted(similarities)[(len(similarities) - 1) // 2], max(similarities)
    for candidate, similarity in zip(compared, similarities, strict=True):
        lead = max(similarity - middle, 0.0) / max(best - middle, 0.1)
        candidate.meaning = MEANING_WEIGHT * lead**2
    return _best_first(ranked)


def choose_collections(
    ranked: Sequence[Candidate], *, top_k: int, extra: int, pinned: Iterable[str] = ()
) -> list[Candidate]:
    """`top_k` collections, then up to `extra` more that have a reason to be there.

    Each pick is the one that adds most to those before it, so that ten collections named like
    the first do not crowd out the one it must be joined to.
    """
    pins = set(pinned)
    pool = [c for place, c in enumerate(ranked) if place < SHORTLIST or c.profile.name in pins]
    gains = dict.fromkeys(pool, 0.0)
    chosen: list[Candidate] = []
    explained: dict[str, float] = {}
    links: Counter[Candidate] = Counter()
    while gains and len(chosen) < top_k + extra:
        for candidate in gains:
            gains[candidate] = _gain(candidate, explained, links[candidate])
            if candidate.profile.name in pins:
                gains[candidate] += NAME_WEIGHT * (1.0 if chosen else 0.5)
        best = max(gains, key=lambda candidate: gains[candidate])
        if len(chosen) >= top_k and gains[best] < LINK_BONUS * AFFIX_FACTOR:
            break
        del gains[best]
        chosen.append(best)
        for term, weight in best.weights.items():
            explained[term] = max(explained.get(term, 0.0), weight * best.prior)
        # What a weak guess points at is no reason to add more.
        if best.score >= chosen[0].score / 4:
            for candidate in ranked:
                if candidate.is_linked(best) and candidate not in chosen:
                    gains.setdefault(candidate, 0.0)
                    follows = candidate.profile.name in best.words.references
                    links[candidate] += 2 if follows else 1
    return chosen


def _gain(candidate: Candidate, explained: dict[str, float], links: int) -> float:
    weights = candidate.weights.items()
    new = sum(max(w * candidate.prior - explained.get(term, 0.0), 0.0) for term, w in weights)
    gain = (1 - REPEAT_SHARE) * (new + candidate.prior * candidate.meaning / 2)
    gain += REPEAT_SHARE * candidate.score
    if links:
        gain = gain * LINK_FACTOR + LINK_BONUS * candidate.prior * min(links, 4) / 2
    return gain
