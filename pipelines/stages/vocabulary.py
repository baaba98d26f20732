"""The vocabulary stage: the labels and the ontology, from training data alone."""

from functools import partial
from pathlib import Path

from scenemill.featurize.ready.labels import own_lists, ready_vocabulary
from scenemill.featurize.vocabulary import (
    build_vocabulary,
    own_vocabulary,
    read_vocabulary,
    tallies,
)
from scenemill.featurize.vocabulary.joins import joins_of
from scenemill.featurize.vocabulary.mining import ontology_from_tallies
from scenemill.featurize.vocabulary.ontology import read_ontology
from scenemill.io.files import write_json
from scenemill.pipelines.engine.jobs import Shards, Written
from scenemill.pipelines.stages.context import StageContext
from scenemill.schema.errors import InputError
from scenemill.schema.graph import GraphSource
from scenemill.schema.vocabulary import UNKNOWN, Labels, Vocabulary
from scenemill.sources.vocabularies import is_plain_list, read_synonyms
from scenemill.store import tables
from scenemill.store.dataset import Dataset, Figures
from scenemill.store.records import read_table
from scenemill.store.shards import ShardWriter

_BYTES_A_SECOND = 25 << 20  # of Parquet, on one core


def split(context: StageContext) -> Shards:
    """Counts the labels of each shard, and for an ontology what its questions say of them."""
    ingest = context.inputs["ingest"]
    labelled = _shards(ingest, tables.graphs(_source(context)))
    mined = not context.recipe.vocabulary.ontology
    questions = _shards(ingest, tables.questions("train")) if mined else {}
    referred = _shards(ingest, tables.graphs("gqa"))
    tasks = {
        shard: partial(_count_shard, labelled.get(shard), questions.get(shard), referred.get(shard))
        for shard in sorted(labelled.keys() | questions.keys())
    }
    size = sum(path.stat().st_size for path in [*labelled.values(), *questions.values()])
    return Shards("vocabulary", context.scratch / "tallies", tasks, size / _BYTES_A_SECOND)


def finish(context: StageContext, written: Written) -> Figures:
    """Writes vocabulary.json and ontology.json."""
    settings, source = context.recipe.vocabulary, _source(context)
    given = read_ontology(settings.ontology) if settings.ontology else None
    counts = {kind: tallies.add_up(map(read_table, files)) for kind, files in written.files.items()}
    vocabulary = _vocabulary(context, source, counts)
    ontology = given or ontology_from_tallies(counts)
    write_json(context.folder / tables.VOCABULARY, vocabulary)
    write_json(context.folder / tables.ONTOLOGY, ontology)
    return {
        "classes": len(vocabulary.classes),
        "attributes": len(vocabulary.attributes),
        "relations": len(vocabulary.relations),
        **(_coverage(vocabulary.classes) if tallies.NAMES in counts else {}),
        **(_joins(vocabulary) if tallies.NAMES in counts else {}),
    }


def _source(context: StageContext) -> GraphSource:
    settings, ingest = context.recipe.vocabulary, context.inputs["ingest"]
    others: GraphSource = "coco" if context.recipe.data.coco else "visual-genome"
    source = settings.source or ("gqa" if ingest.rows(tables.graphs("gqa")) else others)
    has_labels = settings.published or context.recipe.detector.ready
    if not (ingest.rows(tables.graphs(source)) or has_labels):
        raise InputError(
            f"vocabulary: there are no training scene graphs from {settings.source or 'any source'}"
            "; name some under [data], or set vocabulary.published"
        )
    return source


def _shards(ingest: Dataset, table: str) -> dict[str, Path]:
    return {path.stem: path.absolute() for path in ingest.paths(table)}


def _count_shard(
    labelled: Path | None, questions: Path | None, referred: Path | None, writer: ShardWriter
) -> None:
    """`labelled` are the graphs whose labels count; the questions' ids point into `referred`."""
    graphs = read_table(labelled, tallies.GRAPH_COLUMNS) if labelled else None
    counts = tallies.tally_graphs(graphs) if labelled else {}
    if questions:
        if referred != labelled:
            graphs = read_table(referred, tallies.GRAPH_COLUMNS) if referred else None
        counts |= tallies.tally_questions(read_table(questions, tallies.QUESTION_COLUMNS), graphs)
    for kind, tally in counts.items():
        writer.write_table(kind, tally)


def _vocabulary(context: StageContext, source: GraphSource, counts: tallies.Tallies) -> Vocabulary:
    names, attributes, relations = (
        dict(tallies.rows(counts, kind))
        for kind in (tallies.NAMES, tallies.ATTRIBUTES, tallies.RELATIONS)
    )
    genome = context.recipe.data.visual_genome if source == "visual-genome" else None
    alias_files = (genome.object_aliases, genome.relation_aliases) if genome else (None, None)
    of_names, of_relations = (read_synonyms(path) if path else [] for path in alias_files)
    settings, ready, lists = context.recipe.vocabulary, context.recipe.detector.ready, None
    if ready and (ready.name == "bottom-up" or not names):
        return ready_vocabulary(ready.name, settings.published)
    if settings.published and own_vocabulary(settings.published):
        return read_vocabulary(settings.published)
    if ready and settings.published and is_plain_list(settings.published):
        lists = own_lists(settings.published)
    return build_vocabulary(names, attributes, relations, settings, of_names, of_relations, lists)


def _joins(vocabulary: Vocabulary) -> Figures:
    kinds = {"names": vocabulary.classes, "attributes": vocabulary.attributes}
    found = {kind: joins_of(labels.surface_forms) for kind, labels in kinds.items()}
    return {f"{kind} joined by lemmas": str(joins) for kind, joins in found.items() if joins}


def _coverage(classes: Labels) -> Figures:
    objects, unknown = sum(classes.counts), classes.counts[classes.columns[UNKNOWN]]
    return {"objects with a class (%)": 100 * (1 - unknown / objects)} if objects else {}
