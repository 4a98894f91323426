-- What is the host's input time made of? One row per profile with input ops, and category.
CREATE VIEW input_time_breakdown AS
WITH measured AS (
    SELECT
        profile_id, run, host,
        coalesce(sum(self_time_ps) FILTER (category = 'enqueue'), 0)::BIGINT AS enqueue,
        coalesce(sum(self_time_ps) FILTER (category = 'demanded_file_read'), 0)::BIGINT AS demanded,
        coalesce(sum(self_time_ps) FILTER (category = 'advanced_file_read'), 0)::BIGINT AS advanced,
        coalesce(sum(self_time_ps) FILTER (category = 'preprocessing'), 0)::BIGINT AS preprocessing,
        coalesce(sum(self_time_ps) FILTER (category = 'unknown'), 0)::BIGINT AS unclassified
    FROM input_ops
    GROUP BY profile_id, run, host
),
ratios AS (
    SELECT
        *,
        demanded + advanced + preprocessing AS pipeline,
        least(1, coalesce(infeed_enqueue_ratio, percent / 100, 0)) AS ratio
    FROM measured
    LEFT JOIN (SELECT profile_id, infeed_enqueue_ratio FROM op_totals WHERE side = 'host') USING (profile_id)
    LEFT JOIN (SELECT profile_id, percent FROM category_summary WHERE category = 'host_to_device') USING (profile_id)
),
-- If enqueueing is this ratio of the input thread's time, the rest of that time is what the pipeline costs it.
scaled AS (
    SELECT *, CASE WHEN ratio > 0 AND enqueue > 0 THEN enqueue * (1 - ratio) / ratio ELSE pipeline END AS rest FROM ratios
)
SELECT
    profile_id, run, host,
    category,  -- `enqueue`, `demanded_file_read`, `advanced_file_read`, `preprocessing` or `unclassified`.
    measured_ps AS self_time_ps,  -- The self time of its ops, as measured.
    round(CASE
        WHEN category = 'enqueue' THEN enqueue
        WHEN category = 'unclassified' THEN CASE WHEN pipeline = 0 THEN rest ELSE 0 END
        ELSE coalesce(rest * measured_ps / nullif(pipeline, 0), 0)
    END)::BIGINT AS scaled_ps  -- That time, scaled to what the enqueueing thread has left between enqueues.
FROM (
    SELECT
        *,
        unnest(['enqueue', 'demanded_file_read', 'advanced_file_read', 'preprocessing', 'unclassified']) AS category,
        unnest([enqueue, demanded, advanced, preprocessing, unclassified]) AS measured_ps
    FROM scaled
)
ORDER BY run, host, profile_id, category;
