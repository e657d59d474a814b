-- Segments that empty_cache could not release at the end, because live blocks sit in them.
SELECT g.segment_id, g.bytes >> 20 AS segment_mib, (g.bytes - sum(b.bytes)) >> 20 AS free_mib,
    count(*) AS blocks, group_concat(DISTINCT b.role) AS roles
FROM moments AS m
JOIN blocks AS b USING (recording, device)
JOIN segments AS g USING (recording, segment_id)
WHERE m.moment = 'end' AND NOT g.expandable
    AND b.start_ns <= m.time_ns AND (b.end_ns IS NULL OR b.end_ns > m.time_ns)
GROUP BY g.recording, g.segment_id
ORDER BY free_mib DESC
LIMIT 5;
