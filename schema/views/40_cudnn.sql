CREATE VIEW plans ( -- Each way that cuDNN offered to run each convolution or other operation.
    operation_id, -- the same for all plans of one problem
    operation,    -- 'convolution', 'rnn', 'batch_norm' or 'graph' (any other fused graph)
    direction,    -- 'forward', 'backward_data', 'backward_filter' or 'backward'
    input,        -- shape of x, batch first, such as '64x3x224x224'
    filter,       -- shape of w
    output,       -- shape of y
    data_type,    -- such as 'float', 'half' or 'bfloat16'
    options,      -- stride, padding, dilation and layout
    plan_id,      -- rises in the order in which cuDNN offered them
    engine,       -- such as 'engine 36' or 'algorithm 1'
    knobs,        -- tuning choices
    bytes,        -- workspace that it needs
    trials,       -- times it ran in a search
    trial_ns,     -- its time in a legacy Find call
    runs,         -- times it ran for real
    is_winner     -- 1 if it ran for real
) AS
SELECT o.id, o.kind, o.direction, o.input, o.filter, o.output, o.data_type, o.options, p.id,
    p.engine, p.knobs, p.workspace, p.trials, p.trial_ns, p.runs, p.runs > 0
FROM plan AS p
JOIN operation AS o ON o.id = p.operation_id;

CREATE VIEW searches ( -- Each timed search among an operation's plans, as cudnn.benchmark makes them.
    start_ns,     -- when the first candidate was built
    end_ns,       -- when the last trial ended
    device,       -- CUDA ordinal
    step,         -- the step of the search
    operation_id, -- see plans
    operation,    -- as in plans
    direction,    -- as in plans
    input,        -- as in plans
    filter,       -- as in plans
    candidates,   -- plans considered
    bytes,        -- size of the trial buffer
    block_ns,     -- start_ns of that buffer in blocks
    line,         -- as in sites
    module,       -- as in sites
    op            -- as in sites
) AS
SELECT h.start_ns, h.end_ns, h.device,
    (SELECT number FROM step WHERE step.end_ns >= h.start_ns ORDER BY step.end_ns LIMIT 1),
    o.id, o.kind, o.direction, o.input, o.filter, h.candidates, h.buffer_bytes, h.block_ns, s.line,
    s.module, s.op
FROM search AS h
JOIN operation AS o ON o.id = h.operation_id
LEFT JOIN sites AS s ON s.site_id = h.site_id;

CREATE VIEW workspaces ( -- Each cuDNN call that was handed scratch memory.
    time_ns,      -- when
    device,       -- CUDA ordinal; NULL if the memory's allocation was not seen
    batch_size,   -- the process's batch size, else the operation's batch dimension
    step,         -- the step of the call
    kind,         -- 'workspace' of a real run, 'trial' in a search, or 'reserve' space kept for backward
    is_trial,     -- 1 if kind is 'trial'
    bytes,        -- what the call needed
    operation_id, -- see plans
    operation,    -- as in plans
    direction,    -- as in plans
    input,        -- as in plans
    filter,       -- as in plans
    output,       -- as in plans
    data_type,    -- as in plans
    plan_id,      -- see plans
    engine,       -- as in plans
    knobs,        -- as in plans
    block_ns,     -- start_ns in blocks of the block that it lay in
    block_bytes,  -- that block's size; all trials of a search share one block
    segment_id,   -- that block's segment
    driver_ns,    -- without a block: start_ns in driver_allocations
    phase,        -- that block's phase
    line,         -- as in sites
    module,       -- as in sites
    op            -- as in sites
) AS
SELECT u.time_ns, coalesce(b.device, d.device),
    coalesce((SELECT batch_size FROM process), o.batch),
    (SELECT number FROM step WHERE step.end_ns >= u.time_ns ORDER BY step.end_ns LIMIT 1),
    CASE u.kind WHEN 0 THEN 'workspace' WHEN 1 THEN 'trial' WHEN 2 THEN 'reserve' END,
    u.kind = 1, u.bytes, o.id, o.kind, o.direction, o.input, o.filter, o.output, o.data_type,
    u.plan_id, p.engine, p.knobs, u.block_ns, b.bytes, b.segment_id, u.driver_ns,
    (SELECT phase FROM blocks WHERE blocks.start_ns = u.block_ns), s.line, s.module, s.op
FROM workspace_use AS u
LEFT JOIN plan AS p ON p.id = u.plan_id
LEFT JOIN operation AS o ON o.id = p.operation_id
LEFT JOIN block AS b ON b.start_ns = u.block_ns
LEFT JOIN driver_allocation AS d ON d.start_ns = u.driver_ns
LEFT JOIN sites AS s ON s.site_id = coalesce(b.site_id, d.site_id);

CREATE VIEW kernels ( -- Kernel launches: one row each while they are timed, else counted in groups.
    time_ns,      -- when the first of them was launched
    device,       -- CUDA ordinal
    name,         -- the kernel; C++ names are mangled
    stream,       -- its stream; 0 is the default one
    launches,     -- launches in this row; sum it to count kernels
    gpu_start_ns, -- when it began on the GPU; NULL if it was not timed
    gpu_ns,       -- how long it ran there; NULL if it was not timed
    step,         -- the step of the launch
    plan_id       -- the cuDNN plan that launched it; see plans
) AS
SELECT l.time_ns, l.device, n.text, l.stream_id, l.count, l.gpu_start_ns, l.gpu_ns,
    (SELECT number FROM step WHERE step.end_ns >= l.time_ns ORDER BY step.end_ns LIMIT 1),
    l.plan_id
FROM launch AS l
LEFT JOIN name AS n ON n.id = l.name_id;
