"""What a parser has learned besides its weights: its words, labels and spellings."""

from dataclasses import dataclass
from functools import cached_property

from scenemill.featurize.vocabulary.lemmas import name_lemma
from scenemill.parse.seq2graph.grammar import LabelKind
from scenemill.parse.seq2graph.words import Words, split_words, stems
from scenemill.schema.program import NAME

Label = tuple[LabelKind, str]

_PRONOUNS = {"him": "he", "his": "he", "her": "she", "them": "they", "their": "they"}


@dataclass(frozen=True)
class Lexicon:
    """Drawn from training questions alone."""

    features: tuple[str, ...]
    labels: tuple[Label, ...]  # what the decoder can generate, in the order of its actions
    names: dict[str, str]  # copied words -> the name that they stood for most often
    concepts: dict[str, str]  # the same for every other concept: wears -> wearing

    def __post_init__(self) -> None:
        # Decoding would never end without an attribute to write.
        if ("attribute", NAME) not in self.labels or ("concept", "") in self.labels:
            raise ValueError(f"the labels must hold the attribute {NAME!r}, and no empty concept")

    def read(self, span: Words, is_name: bool) -> str:
        """The concept that copied words stand for."""
        text = " ".join(span)
        if is_name:
            lemma = _PRONOUNS.get(text) or name_lemma(text)
            return self.names.get(text) or self._names_by_letters.get(_letters(lemma), lemma)
        return self.concepts.get(text) or self._concepts_by_stems.get(stems(span), text)

    @cached_property
    def _names_by_letters(self) -> dict[str, str]:
        return {_letters(name): name for name in reversed(self.names.values())}

    @cached_property
    def _concepts_by_stems(self) -> dict[Words, str]:
        return {
            stems(split_words(concept)): concept for concept in reversed(self.concepts.values())
        }


def _letters(name: str) -> str:
    """What `side walk` and `sidewalk`, or `tshirt` and `t-shirt`, have in common."""
    return name.replace(" ", "").replace("-", "")
