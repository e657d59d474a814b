-- Reserved memory at the end of the last step, split by what each segment was opened for.
SELECT g.batch_size AS batch,
    sum(g.bytes) >> 20 AS reserved_mib,
    sum(g.bytes * (coalesce(g.role, '') LIKE 'cudnn%')) >> 20 AS for_cudnn_mib,
    sum(g.bytes * (coalesce(g.role, '') NOT LIKE 'cudnn%')) >> 20 AS for_the_rest_mib
FROM segments AS g
JOIN (SELECT recording, max(end_ns) AS time_ns FROM steps GROUP BY recording) AS t USING (recording)
WHERE g.start_ns <= t.time_ns AND (g.end_ns IS NULL OR g.end_ns > t.time_ns)
GROUP BY g.recording, g.device
ORDER BY batch;
