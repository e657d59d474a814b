-- The blocks that were live at the peak, by role.
SELECT b.role, count(*) AS blocks, sum(b.bytes) >> 20 AS mib
FROM moments AS m
JOIN blocks AS b USING (recording, device)
WHERE m.moment = 'peak' AND b.start_ns <= m.time_ns AND (b.end_ns IS NULL OR b.end_ns > m.time_ns)
GROUP BY b.role
ORDER BY sum(b.bytes) DESC;
