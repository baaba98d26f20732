"""Counts of the distinct values in tables of graphs and questions, made without a Python loop.

A tally is an Arrow table of string columns and a `count`. Tallies of shards add up, so labels and
steps are interpreted once each, after the sum.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Tallies = dict[str, pa.Table]

NAMES, ATTRIBUTES, RELATIONS = "names", "attributes", "relations"
STEPS = "steps"
"""Operation and argument, with the ids left out."""
ANSWERS = "answers"
"""The step that brings in what a question asks about, its last step, and the answer."""
REFERENCES = "references"
"""A step, and the graph's name for an object whose id it gives."""

GRAPH_COLUMNS = (
    "image_id",
    "objects.list.element.object_id",
    "objects.list.element.name",
    "objects.list.element.attributes",
    "relations.list.element.name",
)
QUESTION_COLUMNS = (
    "image_id",
    "answer",
    "semantic.list.element.operation",
    "semantic.list.element.argument",
)
"""With GRAPH_COLUMNS, all that is read of the Parquet files."""

_ID_CHARACTERS = "0123456789,- )"


def tally_graphs(graphs: pa.Table) -> Tallies:
    """The labels of a table of `SceneGraph`s."""
    objects = _flat(graphs["objects"])
    return {
        NAMES: _tally(label=objects.field("name")),
        ATTRIBUTES: _tally(label=objects.field("attributes").flatten()),
        RELATIONS: _tally(label=_flat(graphs["relations"]).field("name")),
    }


def tally_questions(questions: pa.Table, graphs: pa.Table | None) -> Tallies:
    """What a table of `Question`s says of concepts. `graphs` may lack any of their images."""
    programs = questions["semantic"].combine_chunks()
    steps, owners = programs.flatten(), pc.list_parent_indices(programs).to_numpy()
    operations, arguments = steps.field("operation"), steps.field("argument")
    # Of `dog (1,2)` this leaves `dog (`, many times faster than a regular expression would.
    stems = pc.ascii_rtrim(arguments, _ID_CHARACTERS)
    has_ids = pc.ends_with(stems, "(")
    plain = pc.if_else(has_ids, pc.binary_join_element_wise(stems, ")", ""), arguments)
    last, subject = _asking_steps(operations, owners)
    tallies = {
        STEPS: _tally(operation=operations, argument=plain),
        ANSWERS: _tally(
            subject_operation=operations.take(subject),
            subject_argument=plain.take(subject),
            operation=operations.take(last),
            argument=plain.take(last),
            answer=questions["answer"].take(owners[last]),
        ),
    }
    if graphs is not None:
        naming = pc.indices_nonzero(has_ids).to_numpy()
        images = questions["image_id"].combine_chunks().take(owners[naming])
        found, names = _named_objects(arguments.take(naming), images, graphs)
        tallies[REFERENCES] = _tally(
            operation=operations.take(naming[found]), argument=plain.take(naming[found]), name=names
        )
    return tallies


def add_up(parts: Iterable[pa.Table]) -> pa.Table:
    """The sum of one or more tallies of a kind. Few are in memory at a time."""
    held: list[pa.Table] = []
    for part in parts:
        held = [_sum(held), part] if len(held) == 16 else [*held, part]
    return _sum(held)


def rows(tallies: Tallies, kind: str) -> Iterator[tuple[Any, ...]]:
    """A tally's values, each followed by its count. An absent tally has none."""
    columns = tallies[kind].columns if kind in tallies else []
    return zip(*[column.to_numpy().tolist() for column in columns], strict=True)


def _asking_steps(operations: pa.Array, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The last steps that query or choose, and for each the nearest earlier one but filters."""
    last = np.flatnonzero(np.diff(owners, append=-1))
    final = operations.take(last)
    asks = pc.or_(pc.starts_with(final, "query"), pc.starts_with(final, "choose"))
    last = last[asks.to_numpy(zero_copy_only=False)]
    filters = pc.starts_with(operations, "filter").to_numpy(zero_copy_only=False)
    nearest = np.maximum.accumulate(np.where(filters, -1, np.arange(len(owners))))
    subject = nearest[np.maximum(last - 1, 0)]
    return last, np.where((subject >= 0) & (owners[subject] == owners[last]), subject, last)


def _named_objects(
    arguments: pa.Array, images: pa.Array, graphs: pa.Table
) -> tuple[np.ndarray, pa.Array]:
    """For each id that the graphs hold, the position of its argument and its object's name."""
    tails = pc.list_element(pc.split_pattern(arguments, "(", max_splits=1, reverse=True), 1)
    ids = pc.split_pattern(tails, ",")
    positions = pc.list_parent_indices(ids)
    wanted = _object_keys(images.take(positions), pc.ascii_trim(ids.flatten(), " )"))
    lists = graphs["objects"].combine_chunks()
    objects = lists.flatten()
    homes = graphs["image_id"].combine_chunks().take(pc.list_parent_indices(lists))
    matches = pc.index_in(wanted, _object_keys(homes, objects.field("object_id")))
    found = positions.filter(matches.is_valid()).to_numpy()
    return found, objects.field("name").take(matches.drop_null())


def _object_keys(images: pa.Array, object_ids: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(images, object_ids, "/")


def _flat(lists: pa.ChunkedArray) -> pa.Array:
    return lists.combine_chunks().flatten()


def _tally(**columns: pa.Array) -> pa.Table:
    groups = pa.table(columns).group_by(list(columns), use_threads=False)
    return groups.aggregate([([], "count_all")]).rename_columns([*columns, "count"])


def _sum(parts: list[pa.Table]) -> pa.Table:
    names = parts[0].column_names
    groups = pa.concat_tables(parts).group_by(names[:-1], use_threads=False)
    return groups.aggregate([("count", "sum")]).rename_columns(names)
