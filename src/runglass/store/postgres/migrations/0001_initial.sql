-- Runs after the shared migration of the same name, which has the tables.

CREATE TABLE format (version BIGINT NOT NULL);
INSERT INTO format VALUES (0);

-- Only runglass's own keys are asked for, so escapes that json refuses can be defused.
CREATE FUNCTION json_extract(document TEXT, path TEXT) RETURNS TEXT
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN replace(document, '\u', '\n')::json ->> substr(path, 3);

-- So that the planner knows a rare pipeline from a common one.
ALTER TABLE runs ALTER label_id SET STATISTICS 1000;

CREATE FUNCTION follow_runs() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP != 'INSERT' THEN
        UPDATE tallies SET runs = runs - 1 WHERE label_id = old.label_id AND status = old.status;
    END IF;
    IF TG_OP = 'DELETE' THEN
        DELETE FROM explanations WHERE run_id = old.id;
    ELSE
        INSERT INTO tallies VALUES (new.label_id, new.status, 1)
        ON CONFLICT (label_id, status) DO UPDATE SET runs = tallies.runs + 1;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER follow_runs AFTER INSERT OR DELETE OR UPDATE OF status, label_id ON runs
FOR EACH ROW EXECUTE FUNCTION follow_runs();

CREATE TABLE search_words (id BIGINT PRIMARY KEY, words TSVECTOR NOT NULL);
CREATE INDEX search_words_by_word ON search_words USING gin (words);

CREATE TABLE leases (name TEXT PRIMARY KEY, expires_at TIMESTAMPTZ NOT NULL);

-- Each connection's last write, so that it can tell whether a commit that got no answer was made.
CREATE TABLE receipts (writer TEXT PRIMARY KEY, serial BIGINT NOT NULL, time TIMESTAMPTZ NOT NULL);

CREATE FUNCTION end_write(by_writer TEXT, its_serial BIGINT) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF pg_current_xact_id_if_assigned() IS NOT NULL THEN
        INSERT INTO receipts VALUES (by_writer, its_serial, now())
        ON CONFLICT (writer) DO UPDATE SET serial = excluded.serial, time = excluded.time;
        NOTIFY runglass;
    END IF;
END $$;

-- A pipeline's run has a procrastinate job until it ends: `todo` while the run is pending, then
-- `doing`. The job's lock is the run's ledger, so a paused run keeps others off its records.
CREATE UNIQUE INDEX jobs_by_run ON procrastinate_jobs (CAST(args ->> 'run' AS BIGINT));
CREATE INDEX jobs_by_lock ON procrastinate_jobs (lock);

CREATE FUNCTION deliver(run runs) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    job procrastinate_jobs;
    anywhere TEXT;
    here TEXT;
BEGIN
    SELECT * INTO job FROM procrastinate_jobs WHERE CAST(args ->> 'run' AS BIGINT) = run.id;
    IF run.status NOT IN ('pending', 'running', 'stopping', 'paused') THEN
        PERFORM procrastinate_finish_job_v1(job.id, 'succeeded', true) WHERE job.id IS NOT NULL;
        RETURN;
    END IF;
    IF job.id IS NULL OR run.status = 'pending' THEN
        -- A file from outside the home's pipelines/ exists only on the host that queued it, and
        -- the files that triggered a run may too.
        SELECT CASE WHEN path NOT LIKE '/%' THEN md5('pipeline/' || name) END,
            CASE WHEN path LIKE '/%' OR triggered_by = 'files'
                THEN md5('host/' || current_setting('runglass.host')) END
        INTO anywhere, here
        FROM labels JOIN revisions ON pipeline = name AND number = run.revision
        WHERE labels.id = run.label_id;
    END IF;
    IF job.id IS NULL AND coalesce(here, anywhere) IS NOT NULL THEN
        job.status = 'todo';
        job.id = (procrastinate_defer_jobs_v1(ARRAY[(
            coalesce(here, anywhere), 'run', -run.priority, run.ledger, NULL,
            jsonb_build_object('run', run.id), NULL
        )::procrastinate_job_to_defer_v1]))[1];
    END IF;
    IF run.status = 'pending' AND job.status = 'doing' THEN
        PERFORM procrastinate_retry_job_v2(job.id, NULL, NULL, anywhere, NULL);
    ELSIF run.status IN ('running', 'paused') AND job.status = 'todo' THEN
        -- Claimed by its id, by a runner that takes only its own runs.
        UPDATE procrastinate_jobs SET status = 'doing' WHERE id = job.id;
    END IF;
END $$;

CREATE FUNCTION deliver_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM deliver(new);
    RETURN NULL;
END $$;
CREATE TRIGGER deliver_new AFTER INSERT ON runs FOR EACH ROW
WHEN (new.revision IS NOT NULL) EXECUTE FUNCTION deliver_changed();
CREATE TRIGGER deliver_changed AFTER UPDATE OF status ON runs FOR EACH ROW
WHEN (new.revision IS NOT NULL AND new.status != old.status) EXECUTE FUNCTION deliver_changed();
