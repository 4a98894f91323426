"""A TPU's SparseCores, which run while their TensorCore computes or waits for them."""

import re

from tfprof_polars.ingest.backends.tpu import Tpu
from tfprof_polars.ingest.timeline.links import Ends
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import Plane, find_plane


class SparseCore(Tpu):
    device_names = "^TPU:.* SparseCore"
    precedence = 1
    is_helper = True

    def device(self, plane_name: str) -> str | None:
        match = re.search(r"TPU:\d+ SparseCore (\w+ )?\d+", plane_name)
        return match[0] if match and find_plane(plane_name) is Plane.TPU else None

    def links(self, timeline: Timeline) -> list[tuple[Ends, Ends]]:
        """Those of the TensorCore cover its programs too."""
        return []


BACKEND = SparseCore()
