-- Each batch that a serving program put together, and how much of it was padding.
CREATE VIEW serving_batches AS
WITH sizes AS (
    SELECT
        profile_id, event_id,
        max(int_value) FILTER (name = 'batch_size_after_padding') AS size,
        max(int_value) FILTER (name = 'padding_amount') AS padding
    FROM event_stats
    WHERE name IN ('batch_size_after_padding', 'padding_amount')
    GROUP BY profile_id, event_id
)
SELECT
    profile_id, run, host, event_id, step_id, name, start_ps, duration_ps,
    size AS batch_size,  -- The batch's size after padding.
    padding,  -- The rows added as padding.
    100 * (padding / nullif(size, 0)) AS padding_percent  -- Those, as a share of the batch.
FROM events JOIN sizes USING (profile_id, event_id)
ORDER BY run, host, profile_id, start_ps, event_id;
