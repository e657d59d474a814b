-- Lines whose blocks from three or more steps were all still live when the last step ended.
SELECT b.line, count(DISTINCT b.step) AS steps, sum(b.bytes) >> 20 AS held_mib
FROM blocks AS b
JOIN (SELECT recording, max(end_ns) AS time_ns FROM steps GROUP BY recording) AS t USING (recording)
WHERE b.start_ns <= t.time_ns AND (b.end_ns IS NULL OR b.end_ns > t.time_ns)
GROUP BY b.line
HAVING steps >= 3
ORDER BY sum(b.bytes) DESC;
