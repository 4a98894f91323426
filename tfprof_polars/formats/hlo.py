"""The instructions of serialized HLO modules, with the place in the program that each came from."""

import numpy as np
import polars as pl

from tfprof_polars.formats.wire.messages import Messages, Wire

_INSTRUCTION = {"name": (1, Wire.TEXT), "opcode": (2, Wire.TEXT), "fusion_kind": (11, Wire.TEXT), "id": (35, Wire.INT)}
_METADATA = {
    "op_type": (1, Wire.TEXT),
    "op_name": (2, Wire.TEXT),
    "source_file": (3, Wire.TEXT),
    "source_line": (4, Wire.INT),
    "frame": (15, Wire.INT),
}


def read_instructions(protos: Messages) -> pl.DataFrame:
    """A row for each instruction of these HloProto messages, in file order. `module` is the message's row."""
    modules = protos.single(1)
    computations, computation_modules = modules.repeated(3)
    instructions, owners = computations.repeated(2, what="HLO instructions")
    ids = computations.read({"computation": (5, Wire.INT), "root_id": (6, Wire.INT)}, with_defaults=True)
    return (
        pl.concat(
            [instructions.read(_INSTRUCTION), instructions.single(7).read(_METADATA), ids[owners]], how="horizontal"
        )
        .with_columns(module=computation_modules[owners], callee=instructions.first_int(38))
        .join(_stack_frames(modules.single(17)), on=["module", "frame"], how="left", maintain_order="left")
        .with_columns(
            pl.col("op_type", "op_name").replace("", None),
            is_root=pl.col("id").fill_null(0) == pl.col("root_id"),
            source_file=pl.coalesce(pl.col("source_file").replace("", None), "frame_file"),
            source_line=pl.coalesce(pl.col("source_line").replace(0, None), "frame_line"),
        )
        .drop("id", "root_id", "frame", "frame_file", "frame_line")
    )


def _stack_frames(indexes: Messages) -> pl.DataFrame:
    def numbered(columns: pl.DataFrame, modules: np.ndarray, key: str) -> pl.DataFrame:
        """The tables of a StackFrameIndex refer to each other by position, from 1."""
        place = np.arange(len(modules)) - np.searchsorted(modules, modules) + 1
        return columns.with_columns(pl.Series("module", modules), pl.Series(key, place))

    files, file_modules = indexes.repeated(1)
    locations, location_modules = indexes.repeated(3)
    frames, frame_modules = indexes.repeated(4)
    names = pl.DataFrame({"frame_file": files.texts()}, {"frame_file": pl.String})
    location_fields = {"file": (1, Wire.INT), "frame_line": (3, Wire.INT)}
    return (
        numbered(frames.read({"location": (1, Wire.INT)}), frame_modules, "frame")
        .join(numbered(locations.read(location_fields), location_modules, "location"), on=["module", "location"])
        .join(numbered(names, file_modules, "file"), on=["module", "file"])
        .drop("location", "file")
    )
