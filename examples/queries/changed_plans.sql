-- The layers whose cuDNN workspace for each sample differs most across a sweep. Where the same plan
-- won at every batch size, that figure hardly moves.
WITH winner AS (
    SELECT coalesce(module, filter) AS layer, direction, batch_size, engine, max(bytes) AS bytes
    FROM workspaces
    WHERE kind = 'workspace' AND operation = 'convolution'
    GROUP BY batch_size, layer, direction
)
SELECT layer, direction,
    group_concat(printf('%d: %d MiB (%s)', batch_size, bytes >> 20, engine), ', ') AS by_batch
FROM winner
GROUP BY layer, direction
ORDER BY max(bytes / batch_size) - min(bytes / batch_size) DESC, layer
LIMIT 5;
