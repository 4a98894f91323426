"""The tables that only RunMetadata fills."""

from tfprof_polars.model.columns import EVENT_ID, OP_TYPE, STEP_ID, integer, profile_table, text

TABLES = {
    "node_records": profile_table(
        "A RunMetadata record as StatsCalculator takes it. The columns are named as in `ops`.",
        event_id=EVENT_ID,
        step_id=STEP_ID,
        side=text("Always NULL, since StatsCalculator pools all records."),
        hlo_module_id=text("Always NULL."),
        name=text("The node, with ` [Kernel]` or ` [MemCpy]` for GPU work."),
        op_type=text("The node's type, or `<>`."),
        run_order=integer("The record's position in its run, from 1."),
        start_ps=integer("The start, from the first record of its run."),
        self_ps=integer("The record's elapsed time."),
        occurrences=integer("Always 1."),
        memory_bytes=integer("The bytes allocated."),
    ),
    "graph_nodes": profile_table(
        "A node of a RunMetadata profile or of its GraphDef, as tfprof's advisor sees it.",
        name=text("The node's name."),
        op_type=OP_TYPE,
        placement=text("The full name of the device that executed it."),
        data_format=text("Its `data_format` attribute."),
        cpu_ps=integer("Its executor's time, averaged over the runs in which it ran."),
        accelerator_ps=integer("Its kernels' time, averaged likewise."),
        last_start_ps=integer("Its start in its last run."),
        last_end_ps=integer("Its end in its last run."),
        last_accelerator_ps=integer("Its kernels' time in its last run."),
    ),
}
