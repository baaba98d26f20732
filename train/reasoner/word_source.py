"""Where a trained reasoner finds the vectors of words that its training never met."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from scenemill.featurize.vocabulary.settings import WordVectorSettings
from scenemill.featurize.vocabulary.word_vectors import source_checksum
from scenemill.schema.errors import InputError
from scenemill.sources.checksums import Checksums


@dataclass(frozen=True)
class WordSource:
    """A place to look, the checksum of what training read, and a memory of files' checksums."""

    settings: WordVectorSettings
    checksum: str
    memo: Path | None = None

    @cached_property
    def checked(self) -> WordVectorSettings:
        """The settings. Raises InputError if the vectors are gone, or are others."""
        name = self.settings.source
        try:
            found = source_checksum(self.settings, Checksums(self.memo))
        except InputError as error:
            advice = "if it has moved, set its new path in the recipe and `run` again"
            raise InputError(f"{error}, and a new word needs its vectors; {advice}") from error
        if self.checksum not in ("", found):
            raise InputError(f"{name}: not the word vectors that the reasoner was trained with")
        return self.settings
