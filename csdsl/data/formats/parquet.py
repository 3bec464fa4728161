"""Parquet files, which are measured by their metadata before they are read."""

import io
from dataclasses import replace

from csdsl.data.formats.features import feature_sheet
from csdsl.data.formats.layers import read_geoparquet
from csdsl.data.formats.refusals import unreadable_file
from csdsl.data.formats.sheet import Sheet, TableOptions, from_frame
from csdsl.data.formats.size_limits import MOST_BYTES, MOST_CELLS, check_unpacked
from csdsl.runtime.extras import import_extra


def read_parquet(data: bytes, path: str, options: TableOptions) -> Sheet:
    """Read a Parquet file. Its row numbers are no ids."""
    parquet = import_extra("pyarrow.parquet", "parquet", path)
    arrow = import_extra("pyarrow", "parquet", path)
    try:
        file = parquet.ParquetFile(io.BytesIO(data))
        metadata = file.metadata
        check_unpacked(path, metadata.num_rows * metadata.num_columns, MOST_CELLS, "cells")
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        check_unpacked(path, sum(group.total_byte_size for group in groups), MOST_BYTES, "bytes")
        if b"geo" in (metadata.metadata or {}):
            return feature_sheet(read_geoparquet(data, path, options))
        frame = file.read().to_pandas(integer_object_nulls=True)
    except (arrow.ArrowException, OSError, ValueError) as problem:
        raise unreadable_file(path, "a damaged Parquet file") from problem
    return replace(from_frame(frame, path), row_ids=None)
