-- Which host ops prepare input? One row per op.
CREATE VIEW input_ops AS
WITH classified AS (
    SELECT
        *,
        CASE
            WHEN lower(op_type) = 'enqueue' OR op_type LIKE 'InfeedEnqueue%' OR op_type = 'MemcpyHToD' THEN 'enqueue'
            WHEN lower(op_type) = 'read' THEN 'demanded_file_read'
            WHEN lower(op_type) IN ('preprocessing', 'unknown') THEN lower(op_type)
            WHEN op_type IS DISTINCT FROM 'Dataset' THEN NULL
            WHEN NOT regexp_matches(name, '::(TFRecord|TextLine|FixedLengthRecord|SSTable|RecordIO|ArrayRecord)$')
                THEN 'preprocessing'
            WHEN regexp_matches(name, '::(MemoryReader|MemoryWriter|(Parallel)?Interleave|Prefetch|ParallelMap)')
                THEN 'advanced_file_read'
            ELSE 'demanded_file_read'
        END AS input_category
    FROM op_metrics
    WHERE side = 'host'
)
SELECT
    profile_id, run, host, name,
    input_category AS category,  -- `enqueue`, `demanded_file_read`, `advanced_file_read`, `preprocessing` or `unknown`.
    occurrences, time_ps, self_time_ps,
    100 * time_ps::DOUBLE / nullif(sum(self_time_ps) OVER profile, 0)
        AS time_percent,  -- Its time as a share of all input ops' self time. These can add up to more than 100.
    100 * self_time_ps::DOUBLE / nullif(sum(self_time_ps) OVER profile, 0)
        AS self_time_percent  -- Its self time as a share of the same.
FROM classified
WHERE input_category IS NOT NULL
WINDOW profile AS (PARTITION BY profile_id)
ORDER BY run, host, profile_id, self_time_ps DESC, name;
