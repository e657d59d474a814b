CREATE VIEW processes AS -- One row for each device that the process used.
SELECT
    p.pid AS pid, -- process id
    d.id AS device -- CUDA ordinal
FROM process AS p LEFT JOIN device AS d;
