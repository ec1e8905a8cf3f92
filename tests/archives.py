"""Writes files, given as {name: bytes}, into each kind of source."""

import io
import json
import tarfile
import zipfile


def pack(path, files, **options):
    """As the kind that the name implies. `files` may be pairs, in which a name can repeat."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write = {"": _folder, ".zip": _zip, ".parquet": _parquet}.get(path.suffix, _tar)
    write(path, list(files.items() if isinstance(files, dict) else files), **options)
    return path


def _folder(path, files):
    for name, data in files:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)


def _tar(path, files):
    compression = {".tar": "", ".tgz": "gz"}.get(path.suffix, path.suffix[1:])
    with tarfile.open(path, f"w:{compression}") as archive:
        for name, data in files:
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))


def _zip(path, files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in files:
            archive.writestr(name, data)


def _parquet(path, files, rows_a_group=100):
    """As Hugging Face writes an image folder: a file's first folder is its class, and -1 is none."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    folders = [name.partition("/")[0] if "/" in name else None for name, _ in files]
    classes = sorted(set(folders) - {None})
    features = {"image": {"_type": "Image"}, "label": {"names": classes, "_type": "ClassLabel"}}
    columns = {
        "image": pa.array(
            [{"bytes": data, "path": name} for name, data in files],
            pa.struct({"bytes": pa.binary(), "path": pa.string()}),
        ),
        "label": [classes.index(folder) if folder else -1 for folder in folders],
    }
    table = pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})
    pq.write_table(table, path, row_group_size=rows_a_group)
