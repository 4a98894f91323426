-- Each op of a run once, over all its hosts and devices. `host`, `device` and `hlo_module_id` are NULL where they
-- differ. Hosts may give one module different ids, so modules are matched by name, and namesakes by their order.
CREATE VIEW _pooled_ops AS
WITH modules AS (
    SELECT
        profile_id, hlo_module AS module, hlo_module_id AS id,
        row_number() OVER (PARTITION BY profile_id, hlo_module ORDER BY length(hlo_module_id), hlo_module_id) AS place
    FROM (SELECT DISTINCT profile_id, hlo_module, hlo_module_id FROM op_metrics)
)
SELECT
    run, side, hlo_module, name,
    CASE WHEN min(hlo_module_id) = max(hlo_module_id) THEN min(hlo_module_id) END AS hlo_module_id,
    CASE WHEN min(host) = max(host) THEN min(host) END AS host,
    CASE WHEN min(device) = max(device) THEN min(device) END AS device,
    min(op_type) AS op_type,
    min(framework_op) AS framework_op,
    min(scope) AS scope,
    arg_max(op_class, (coalesce(self_time_ps, 0), op_class)) AS op_class,
    CASE
        WHEN min(layer) = max(layer) THEN CASE WHEN NOT contains(name, min(layer)) THEN min(layer) END
        ELSE parse_filename(min(source_file)) || ':' || min(source_line)
    END AS origin,  -- What to print beside a runtime name: its layer, else its source line.
    list_unique(list(op_metrics.profile_id))::BIGINT AS hosts,  -- DuckDB runs a count(DISTINCT) even if it is not read.
    sum(occurrences)::BIGINT AS occurrences,
    sum(time_ps)::BIGINT AS time_ps,
    sum(self_time_ps)::BIGINT AS self_time_ps,
    min(min_time_ps) AS min_time_ps,
    sum(flops)::DOUBLE AS flops,
    sum(bytes_accessed)::DOUBLE AS bytes_accessed
FROM op_metrics
JOIN modules ON modules.profile_id = op_metrics.profile_id
    AND module IS NOT DISTINCT FROM hlo_module AND id IS NOT DISTINCT FROM hlo_module_id
GROUP BY run, side, hlo_module, place, name;
