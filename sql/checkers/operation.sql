-- Subjects: graph_nodes
-- Ops of a TensorFlow 1 graph that have a faster form.
SELECT
    profile_id,
    'info' AS severity,
    'The graph has batch normalization but no FusedBatchNorm op; the fused form is faster.' AS message
FROM graph_nodes
GROUP BY profile_id
HAVING bool_or(contains(name, 'BatchNorm')) AND NOT bool_or(coalesce(op_type, '') LIKE 'FusedBatchNorm%')
UNION ALL
SELECT DISTINCT profile_id, 'info', 'An op on a GPU has data_format NHWC; in 32-bit arithmetic NCHW is often faster.'
FROM graph_nodes
WHERE data_format = 'NHWC' AND contains(placement, 'gpu');
