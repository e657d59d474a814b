-- Workspace peaks against batch size, beside PyTorch's totals. Give it a sweep.
-- A trial is a plan that cudnn.benchmark timed; a workspace belongs to a plan that ran for real.
SELECT p.batch_size AS batch,
    max(CASE w.kind WHEN 'workspace' THEN w.bytes END) >> 20 AS workspace_mib,
    max(CASE w.kind WHEN 'trial' THEN w.bytes END) >> 20 AS trial_mib,
    p.peak_allocated >> 20 AS peak_allocated_mib,
    p.steady_reserved >> 20 AS steady_reserved_mib
FROM processes AS p
LEFT JOIN workspaces AS w USING (recording, device)
GROUP BY p.recording, p.device
ORDER BY batch;
