"""The categories into which the time of a step is divided."""

# In order of precedence: an instant of a step goes to the first that is under way.
STEP_CATEGORIES = (
    "device_compute",
    "output",
    "device_to_device",
    "input_wait",
    "collectives",
    "memory_wait",
    "compile",
    "kernel_launch",
    "host_to_device",
    "host_compute",
    "other",
)
