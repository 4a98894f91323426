"""The categories and arguments of PyTorch's events that analyses read."""

from enum import StrEnum


class Cat(StrEnum):
    OP = "cpu_op"
    ANNOTATION = "user_annotation"
    PYTHON = "python_function"
    RUNTIME = "cuda_runtime"
    DRIVER = "cuda_driver"
    KERNEL = "kernel"
    COPY = "gpu_memcpy"
    FILL = "gpu_memset"


class Arg(StrEnum):
    CATEGORY = "cat"
    EXTERNAL_ID = "External id"
    SEQUENCE_NUMBER = "Sequence number"
    INPUT_DIMS = "Input Dims"
    INPUT_TYPES = "Input type"
    INPUT_VALUES = "Concrete Inputs"
    COLLECTIVE = "Collective name"
    ELEMENTS_IN = "In msg nelems"
    ELEMENTS_OUT = "Out msg nelems"
    ELEMENT_TYPE = "dtype"
    GROUP_SIZE = "Group size"

    # Of the host's plane:
    WORLD_SIZE = "world_size"
    GROUP_COUNT = "pg_count"


OLD_CATEGORIES = {
    "Operator": Cat.OP.value,
    "Runtime": Cat.RUNTIME.value,
    "Kernel": Cat.KERNEL.value,
    "Memcpy": Cat.COPY.value,
    "Memset": Cat.FILL.value,
}
CATEGORIES = [category.value for category in Cat]
DEVICE_WORK = [Cat.KERNEL.value, Cat.COPY.value, Cat.FILL.value]

SHARED: dict[str, type] = {
    **dict.fromkeys([Arg.CATEGORY, Arg.INPUT_DIMS, Arg.INPUT_TYPES, Arg.INPUT_VALUES], str),
    **dict.fromkeys([Arg.COLLECTIVE, Arg.ELEMENT_TYPE], str),
    **dict.fromkeys([Arg.ELEMENTS_IN, Arg.ELEMENTS_OUT, Arg.GROUP_SIZE], int),
}
OWN = (Arg.EXTERNAL_ID, Arg.SEQUENCE_NUMBER)
