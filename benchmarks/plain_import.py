"""The baseline of import: an LXMERT TSV to HDF5 with csv and base64, a row at a time."""

import base64
import csv
import json
import sys
from pathlib import Path

import h5py
import numpy as np

COLUMNS = "id height width classes class_scores attributes attribute_scores count boxes features"
ARRAYS = {
    "classes": np.int64,
    "class_scores": np.float32,
    "attributes": np.int64,
    "attribute_scores": np.float32,
    "boxes": np.float32,
    "features": np.float32,
}


def convert(source: Path, out: Path, images: int) -> None:
    """It is told the number of images, and assumes that all have the same number of boxes."""
    csv.field_size_limit(sys.maxsize)
    index, datasets = {}, {}
    with source.open(newline="") as lines, h5py.File(out, "w") as file:
        for row, fields in enumerate(csv.DictReader(lines, COLUMNS.split(), delimiter="\t")):
            for name, dtype in ARRAYS.items():
                array = np.frombuffer(base64.b64decode(fields[name]), dtype)
                array = array.reshape(int(fields["count"]), -1)
                if name not in datasets:
                    datasets[name] = file.create_dataset(name, (images, *array.shape), dtype)
                datasets[name][row] = array
            index[fields["id"]] = [row, int(fields["width"]), int(fields["height"])]
    out.with_suffix(".json").write_text(json.dumps(index))


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
