-- The sums of ops, with costs that may be added up. A loop's counts include those of its body, whose ops have rows of
-- their own, and the bytes of a `-start` or `-done` op move outside its time.
CREATE VIEW _op_costs AS
SELECT
    * EXCLUDE (flops, bytes_accessed),
    CASE WHEN NOT _holds_ops(hlo_category) THEN flops END AS flops,
    CASE WHEN NOT _holds_ops(hlo_category) AND NOT _is_half(hlo_category, name) THEN bytes_accessed END AS bytes_accessed
FROM _op_sums;
