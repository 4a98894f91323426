"""The part of a profile that a user asks about."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Selection:
    device: str | None = None
    steps: slice | None = None
    without_host: bool = False

    def __bool__(self) -> bool:
        return self.names_devices or self.steps is not None

    @property
    def names_devices(self) -> bool:
        return self.device is not None or self.without_host

    @property
    def has_own_breakdown(self) -> bool:
        """An accelerator has; the host's work is in the pooled one."""
        return self.device is not None and self.device.lower() != "host"

    def step_ids(self, count: int) -> range | None:
        return None if self.steps is None else range(count)[self.steps]

    @property
    def on_devices(self) -> pl.Expr:
        """Whether a row's device is selected."""
        device, is_selected = pl.col("device"), pl.lit(True)
        if self.device is not None:
            is_selected &= device.cast(pl.String).str.to_lowercase() == self.device.lower()
        if self.without_host:
            is_selected &= device != "host"
        return is_selected

    def filter(self, frame: pl.DataFrame, step_count: int) -> pl.DataFrame:
        if self.names_devices and "device" in frame.columns:
            frame = frame.filter(self.on_devices)
        if (ids := self.step_ids(step_count)) is not None and "step_id" in frame.columns:
            frame = frame.filter(pl.col("step_id").is_between(ids.start, ids.stop, closed="left"))
        return frame


WHOLE = Selection()
