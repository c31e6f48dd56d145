-- Each combination that runs are filtered by, once. Filters resolve to these few ids first.
CREATE TABLE labels (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    folded_name TEXT NOT NULL,
    group_name TEXT NOT NULL,
    kind TEXT NOT NULL,
    environment TEXT NOT NULL,
    triggered_by TEXT NOT NULL,
    UNIQUE (name, group_name, kind, environment, triggered_by)
);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    label_id INTEGER NOT NULL,
    status TEXT NOT NULL,
    priority INTEGER NOT NULL,
    queued_at INTEGER NOT NULL,
    revision INTEGER,
    started_at INTEGER,
    finished_at INTEGER,
    cpu_ms INTEGER,
    wasted_ms INTEGER NOT NULL DEFAULT 0,
    data_bytes INTEGER NOT NULL DEFAULT 0,
    tokens INTEGER,
    ok_operations INTEGER NOT NULL DEFAULT 0,
    failed_operations INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    failure_category TEXT,
    failed_step INTEGER,
    failed_call INTEGER,
    exit_code INTEGER,
    attempt INTEGER NOT NULL DEFAULT 1,
    attempt_limit INTEGER NOT NULL DEFAULT 1,
    restarts INTEGER NOT NULL DEFAULT 0,
    retry_of INTEGER,
    retried_in INTEGER,
    rerun_of INTEGER,
    from_step TEXT,
    retry_number INTEGER NOT NULL DEFAULT 0,
    retry_limit INTEGER NOT NULL DEFAULT 0,
    retry_schedule TEXT,
    next_retry_at INTEGER,
    unknown_writes INTEGER NOT NULL DEFAULT 0,
    resolved_at INTEGER,
    resolved_by TEXT,
    resolution TEXT,
    cause INTEGER,
    ledger TEXT,
    host TEXT,
    log_lines INTEGER NOT NULL DEFAULT 0,
    payloads INTEGER NOT NULL DEFAULT 0,
    transactions INTEGER NOT NULL DEFAULT 0,
    operations INTEGER NOT NULL DEFAULT 0,
    details TEXT,
    -- Who records it, who restarts it if that process dies, and the last batch applied.
    producer TEXT,
    supervisor TEXT,
    sequence INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX runs_by_time ON runs (queued_at, id, label_id, status);
CREATE INDEX runs_by_label ON runs (label_id, status, queued_at);
CREATE INDEX runs_by_status ON runs (status, queued_at, id, label_id, resolved_at, retried_in);
CREATE INDEX runs_pending ON runs (priority, id) WHERE status = 'pending';
CREATE INDEX runs_awaiting_retry ON runs (next_retry_at) WHERE next_retry_at IS NOT NULL;
CREATE INDEX runs_with_unknown_writes ON runs (ledger) WHERE unknown_writes > 0;
CREATE INDEX runs_by_cause ON runs (cause, queued_at, id, label_id, status, resolved_at)
WHERE cause IS NOT NULL;

-- Each distinct reason for which runs have failed. Its id is the number of a problem.
CREATE TABLE causes (id INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE, remote TEXT);

-- A language model's latest answer about a run.
CREATE TABLE explanations (
    run_id INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    model TEXT NOT NULL,
    asked_by TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE TRIGGER explanation_delete AFTER DELETE ON runs BEGIN
    DELETE FROM explanations WHERE run_id = old.id;
END;

-- Counts that follow the runs, so that "128 of 1,204,331" needs no scan.
CREATE TABLE tallies (
    label_id INTEGER NOT NULL,
    status TEXT NOT NULL,
    runs INTEGER NOT NULL,
    PRIMARY KEY (label_id, status)
) WITHOUT ROWID;
CREATE TRIGGER tally_insert AFTER INSERT ON runs BEGIN
    INSERT INTO tallies VALUES (new.label_id, new.status, 1)
    ON CONFLICT (label_id, status) DO UPDATE SET runs = runs + 1;
END;
CREATE TRIGGER tally_update AFTER UPDATE OF status, label_id ON runs BEGIN
    UPDATE tallies SET runs = runs - 1 WHERE label_id = old.label_id AND status = old.status;
    INSERT INTO tallies VALUES (new.label_id, new.status, 1)
    ON CONFLICT (label_id, status) DO UPDATE SET runs = runs + 1;
END;
CREATE TRIGGER tally_delete AFTER DELETE ON runs BEGIN
    UPDATE tallies SET runs = runs - 1 WHERE label_id = old.label_id AND status = old.status;
END;

CREATE TABLE steps (
    run_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    name TEXT NOT NULL,
    type TEXT NOT NULL,
    status TEXT NOT NULL,
    source INTEGER,
    parent INTEGER,
    started_at INTEGER,
    finished_at INTEGER,
    items_in INTEGER NOT NULL,
    items_out INTEGER NOT NULL,
    items_failed INTEGER NOT NULL,
    error TEXT,
    PRIMARY KEY (run_id, number)
) WITHOUT ROWID;

-- Bulk tables have ids that only grow, so that an index can follow them behind a watermark.
CREATE TABLE log_chunks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id INTEGER NOT NULL,
    first_line INTEGER NOT NULL,
    lines INTEGER NOT NULL,
    top_level INTEGER NOT NULL,
    -- A loose chunk holds a few live lines, and is later replaced by a compacted one.
    loose INTEGER NOT NULL,
    -- Its distinct words, so that a filter need not unpack it. NULL where that would save little.
    vocabulary TEXT,
    text BLOB NOT NULL,
    attributes BLOB NOT NULL,
    UNIQUE (run_id, first_line)
);

CREATE TABLE payload_chunks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id INTEGER NOT NULL,
    first_n INTEGER NOT NULL,
    step INTEGER NOT NULL,
    first_ordinal INTEGER NOT NULL,
    payloads INTEGER NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (run_id, first_n),
    UNIQUE (run_id, step, first_ordinal)
);

CREATE TABLE transactions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id INTEGER NOT NULL,
    n INTEGER NOT NULL,
    step INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    protocol TEXT NOT NULL,
    method TEXT NOT NULL,
    url TEXT NOT NULL,
    status INTEGER,
    failed INTEGER NOT NULL,
    duration_ms REAL,
    attempt INTEGER NOT NULL,
    error TEXT,
    detail BLOB NOT NULL,
    UNIQUE (run_id, n)
);
CREATE INDEX transactions_by_step ON transactions (run_id, step, n);
CREATE INDEX transactions_failed ON transactions (run_id, n) WHERE failed = 1;

CREATE TABLE body_parts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id INTEGER NOT NULL,
    owner TEXT NOT NULL,
    n INTEGER NOT NULL,
    part INTEGER NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (run_id, owner, n, part)
);

CREATE TABLE operations (
    run_id INTEGER NOT NULL,
    n INTEGER NOT NULL,
    time INTEGER NOT NULL,
    step INTEGER NOT NULL,
    item TEXT NOT NULL,
    outcome TEXT NOT NULL,
    error_type TEXT,
    detail TEXT,
    call INTEGER,
    is_write INTEGER NOT NULL,
    PRIMARY KEY (run_id, n)
) WITHOUT ROWID;
CREATE INDEX operations_set_back ON operations (run_id, n, outcome, time)
WHERE outcome != 'processed';
CREATE INDEX runs_with_operations ON runs (queued_at, id, label_id, finished_at)
WHERE operations > 0;
CREATE INDEX runs_with_setbacks ON runs (queued_at, id, label_id, finished_at)
WHERE operations > ok_operations;

CREATE TABLE writes (
    ledger TEXT NOT NULL,
    identity TEXT NOT NULL,
    step TEXT NOT NULL,
    item TEXT NOT NULL,
    state TEXT NOT NULL,
    time INTEGER NOT NULL,
    idempotent INTEGER NOT NULL,
    call INTEGER,
    payload INTEGER,
    payloads INTEGER NOT NULL,
    note TEXT,
    target TEXT,
    subject TEXT,
    run_id INTEGER NOT NULL,
    -- The last run that read its record again and found it here.
    met_by INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (ledger, identity)
) WITHOUT ROWID;
CREATE INDEX writes_by_identity ON writes (identity, run_id) WHERE subject IS NOT NULL;
CREATE INDEX writes_by_subject ON writes (subject, run_id) WHERE subject > '';
CREATE INDEX writes_unsettled ON writes (ledger) WHERE state IN ('intended', 'unknown');

CREATE TABLE revisions (
    pipeline TEXT NOT NULL,
    number INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    path TEXT NOT NULL,
    source TEXT NOT NULL,
    masks BLOB NOT NULL,
    sealed BLOB,
    -- Signed by the user who stored it, which also tells a changed definition from the same one.
    signature TEXT NOT NULL,
    PRIMARY KEY (pipeline, number)
);

CREATE TABLE paused_pipelines (name TEXT PRIMARY KEY, since INTEGER NOT NULL);

CREATE TABLE cursors (ledger TEXT PRIMARY KEY, cursor TEXT NOT NULL, run_id INTEGER NOT NULL);

-- Each run's end, and other events, written as they happen. Readers keep their place in `marks`.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id INTEGER,
    time INTEGER NOT NULL,
    event TEXT NOT NULL,
    is_end INTEGER NOT NULL,
    note TEXT
);
CREATE INDEX outbox_by_run ON outbox (run_id);

-- `receiver` is a name within the group. Addresses are in the settings, and never here.
CREATE TABLE notifications (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    is_global INTEGER NOT NULL,
    time INTEGER NOT NULL,
    event TEXT NOT NULL,
    rule TEXT NOT NULL,
    group_name TEXT NOT NULL,
    receiver TEXT NOT NULL,
    channel TEXT NOT NULL,
    pipeline TEXT,
    run_id INTEGER,
    status TEXT NOT NULL,
    due_at INTEGER,
    system_attempts INTEGER NOT NULL,
    manual_attempts INTEGER NOT NULL,
    asked_by TEXT,
    sender TEXT,
    reason TEXT,
    title TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX notifications_by_scope ON notifications (is_global, id);
CREATE INDEX notifications_by_run ON notifications (run_id);
CREATE INDEX notifications_under_way ON notifications (group_name, receiver, status, due_at)
WHERE status IN ('pending', 'running');

CREATE TABLE delivery_attempts (
    id INTEGER PRIMARY KEY,
    notification_id INTEGER NOT NULL,
    time INTEGER NOT NULL,
    cause TEXT NOT NULL,
    duration_ms INTEGER,
    error TEXT,
    response TEXT
);
CREATE INDEX delivery_attempts_by_notification ON delivery_attempts (notification_id);

-- Why nobody was told of a run.
CREATE TABLE silences (run_id INTEGER PRIMARY KEY, reason TEXT NOT NULL);

CREATE TABLE marks (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- A run made of a trace grows as its spans arrive. `version` tells writers that it has changed.
CREATE TABLE traces (run_id INTEGER PRIMARY KEY, version INTEGER NOT NULL, outline BLOB NOT NULL);

-- The spans and log records that a trace has had, so that none is added twice.
CREATE TABLE trace_parts (
    run_id INTEGER NOT NULL,
    id TEXT NOT NULL,
    step INTEGER NOT NULL,
    arrived INTEGER NOT NULL,
    awaited_parent TEXT,
    PRIMARY KEY (run_id, id)
) WITHOUT ROWID;
CREATE INDEX trace_orphans ON trace_parts (run_id, awaited_parent) WHERE awaited_parent IS NOT NULL;

-- The search index. It keeps no text: a search checks what it finds against the stored rows.
CREATE VIRTUAL TABLE search_words USING fts5(
    words, content = '', detail = none, columnsize = 0, tokenize = ascii
);
CREATE TABLE search_documents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id INTEGER NOT NULL,
    source INTEGER NOT NULL,
    key INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    UNIQUE (run_id, source, key)
);
CREATE TABLE search_waiting (
    ticket INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id INTEGER NOT NULL UNIQUE
);
CREATE INDEX log_chunks_loose ON log_chunks (run_id) WHERE loose = 1;
