-- The input verdict, with advice that fits the stage waited for.
SELECT
    profile_id,
    CASE WHEN input_percent >= 5 THEN 'warning' ELSE 'info' END,
    statement || ' ' || next_step || CASE
        WHEN stage IS NULL THEN ''
        WHEN regexp_matches(stage, '^(Parallel|MapAndBatch|ParseExample)')
            THEN ' It is parallel already: raise num_parallel_calls, vectorize its function, or do that work offline.'
        WHEN stage IN ('Map', 'Interleave')
            THEN ' Give it num_parallel_calls=tf.data.AUTOTUNE, and end the pipeline with prefetch.'
        WHEN regexp_matches(stage, '^(TFRecord|TextLine|FixedLengthRecord|SSTable|RecordIO|ArrayRecord)')
            THEN ' Read several files at once with a parallel interleave, from storage close to the host, or cache them.'
        WHEN stage LIKE 'DataService%' THEN ' Add tf.data service workers, or profile those that there are.'
        WHEN stage = 'Generator' THEN ' A Python generator yields one element at a time; move its work into a parallel map.'
        WHEN regexp_matches(stage, '^(Filter|Batch|PaddedBatch|Unbatch)')
            THEN ' Put a prefetch after it, or run copies of the pipeline in a parallel interleave.'
        WHEN stage = 'Prefetch' THEN ' Its input is not traced; record with host_tracer_level=3 to see further.'
        ELSE ' Put a prefetch after it, or cache its output.'
    END,
    input_percent
FROM (SELECT *, regexp_replace(bottleneck_stage, '.*::', '') AS stage FROM input_analysis)
WHERE next_step IS NOT NULL;
