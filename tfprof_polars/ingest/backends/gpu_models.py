"""The rated peaks of GPUs, for files that state a model's name and no clock rate."""

import re

# Dense 16-bit TFLOP/s, and GB/s of main memory. The first match counts.
_PEAKS = {
    r"\bV100-SXM2": (125, 900),
    r"\bV100-PCIE": (112, 900),
    r"\bT4$": (65, 320),
    r"\bA100-SXM4-80GB": (312, 2039),
    r"\bA100 80GB PCIe": (312, 1935),
    r"\bA100-(SXM4|PCIE)-40GB": (312, 1555),
    r"\bA100\b": (312, None),
    r"\bA10$": (125, 600),
    r"\bL4$": (121, 300),
    r"\bL40S$": (362, 864),
    r"\bH[18]00 PCIe": (756, 2000),
    r"\bH100 NVL": (835, 3900),
    r"\bH100 80GB HBM3": (989, 3350),
    r"\bH200 NVL": (835, 4800),
    r"\bH200$": (989, 4800),
    r"\bB200$": (2250, 8000),
    r"\bMI210$": (181, 1638),
    r"\bMI300X\b": (1307, 5300),
    r"\bMI325X\b": (1307, 6000),
}


def rated_peaks(model: str) -> tuple[int | None, int | None]:
    """Unknown for a model that is not listed, and for a slice of one."""
    found = (peaks for pattern, peaks in _PEAKS.items() if re.search(pattern, model) and "MIG" not in model)
    return next(found, (None, None))
