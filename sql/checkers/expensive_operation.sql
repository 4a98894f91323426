-- Subjects: graph_nodes
-- The three costliest op types and top-level name scopes of a RunMetadata profile.
WITH totals AS (
    SELECT profile_id, what, name, sum(cpu_ps) / 1e9 AS cpu_ms, sum(accelerator_ps) / 1e9 AS accelerator_ms
    FROM (
        SELECT
            profile_id, cpu_ps, accelerator_ps,
            unnest(['op type', 'name scope']) AS what,
            unnest([coalesce(op_type, '<>'), split_part(name, '/', 1)]) AS name
        FROM graph_nodes
        WHERE cpu_ps + accelerator_ps > 0
    )
    GROUP BY profile_id, what, name
),
ranked AS (
    SELECT
        *,
        row_number() OVER (PARTITION BY profile_id, what ORDER BY cpu_ms + accelerator_ms DESC, name) AS place,
        100 * (cpu_ms + accelerator_ms) / sum(cpu_ms + accelerator_ms) OVER (PARTITION BY profile_id, what) AS percent
    FROM totals
)
SELECT
    profile_id,
    'info' AS severity,
    printf(
        'The %s %s is %s, with %.1f%% of the nodes'' time: %.3f ms on the CPU%s.',
        ['costliest', 'second costliest', 'third costliest'][place], what, name, percent, cpu_ms,
        CASE WHEN accelerator_ms > 0 THEN printf(' and %.3f ms on accelerators', accelerator_ms) ELSE '' END
    ) AS message,
    name AS cause,
    CASE what WHEN 'op type' THEN -place ELSE -10 - place END AS percent  -- Below 0 it only orders the findings.
FROM ranked
WHERE place <= 3;
