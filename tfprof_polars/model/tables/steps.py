"""The tables about steps and what they wait for."""

from tfprof_polars.model.columns import (
    CATEGORY,
    DEVICE,
    DURATION,
    EVENT_ID,
    START,
    STEP_ID,
    flag,
    integer,
    profile_table,
    text,
)

TABLES = {
    "steps": profile_table(
        "A step of a profile.",
        step_id=STEP_ID,
        step_num=integer("The program's own number for it."),
        name=text("The marker's name and number, or what an inferred step repeats."),
        source=text("`marker` or `inferred`."),
        start_ps=START,
        duration_ps=DURATION,
        is_complete=flag("False where the capture's start or end cuts it."),
    ),
    "step_breakdown": profile_table(
        "A category in a step, the profile's devices pooled. A step's rows add up to its duration.",
        step_id=STEP_ID,
        category=CATEGORY,
        time_ps=integer("The time in this category."),
    ),
    "device_step_breakdown": profile_table(
        "A category in a step on one device. A device's rows add up to the step's duration.",
        step_id=STEP_ID,
        device=DEVICE,
        category=CATEGORY,
        time_ps=integer("The time in this category."),
    ),
    "input_stage_steps": profile_table(
        "A stage of a tf.data pipeline during one step.",
        step_id=STEP_ID,
        stage=text("The iterator's full name."),
        parent=text("The stage that consumes its output."),
        calls=integer("Elements asked of it."),
        work_ps=integer("Its own work on all threads, its map function included."),
        wait_ps=integer("The time for which the program waited on this stage and on none of its inputs."),
    ),
    "function_calls": profile_table(
        "A call of a `tf.function`, or an XLA compilation.",
        event_id=EVENT_ID,
        step_id=STEP_ID,
        name=text("The function, or the compiler's event."),
        kind=text("`call`, `trace` (a call that traced the function) or `compile`."),
        start_ps=START,
        duration_ps=DURATION,
    ),
}
