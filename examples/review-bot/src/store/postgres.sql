-- Version 1 on Postgres. Times are milliseconds since 1970, except `event_time`, which is GitHub's own text.

CREATE TABLE format (version BIGINT NOT NULL);
INSERT INTO format VALUES (1);

-- The signature does not cover a delivery's id, so its body is remembered too.
CREATE TABLE deliveries (
    id TEXT PRIMARY KEY,
    body_sha256 BYTEA NOT NULL UNIQUE,
    received_at BIGINT NOT NULL
);

CREATE TABLE installations (
    id BIGINT PRIMARY KEY,
    paused_until BIGINT NOT NULL DEFAULT 0,
    sealed_digest_url TEXT,
    digest_sent_at BIGINT NOT NULL DEFAULT 0,
    -- None of its reviews can start before this. Null while it has none left to do.
    due_at BIGINT
);

CREATE TABLE reviews (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    installation BIGINT NOT NULL REFERENCES installations ON DELETE CASCADE,
    repository_id BIGINT NOT NULL,
    repository TEXT NOT NULL,
    number BIGINT NOT NULL,
    head TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'queued'
        CHECK (status IN ('queued', 'running', 'completed', 'failed', 'skipped', 'cancelled')),
    -- The latest event that asked for it, and how many have.
    event_time TEXT COLLATE "C" NOT NULL,
    events BIGINT NOT NULL DEFAULT 1,
    -- When a queued review may start, or a held one's lease ends.
    due_at BIGINT NOT NULL,
    -- Counts claims. Only the holder of the latest may change the row.
    lease BIGINT NOT NULL DEFAULT 0,
    attempts BIGINT NOT NULL DEFAULT 0,
    agent_runs BIGINT NOT NULL DEFAULT 0,
    -- Posted with the review, so that it can be recognised after a crash.
    marker TEXT NOT NULL,
    -- JSON: the sanitized `draft`, its `fingerprints`, and `is_notice`.
    result TEXT,
    error TEXT,
    changed_at BIGINT NOT NULL,
    -- The name of the branch that it would be merged into.
    base TEXT NOT NULL,
    -- 1 from a claim until its worker has stopped or its lease has ended, even if it is cancelled.
    held BIGINT NOT NULL DEFAULT 0,
    UNIQUE (repository_id, number, head, base)
);

-- JSON: the public packages in the base of each repository's latest review.
CREATE TABLE packages (
    repository_id BIGINT PRIMARY KEY,
    installation BIGINT NOT NULL REFERENCES installations ON DELETE CASCADE,
    repository TEXT NOT NULL,
    packages TEXT NOT NULL,
    changed_at BIGINT NOT NULL
);

CREATE INDEX installations_due ON installations (due_at, id) WHERE due_at IS NOT NULL;
CREATE INDEX reviews_by_installation ON reviews (installation, status, due_at, id);
CREATE INDEX reviews_held ON reviews (installation, held, due_at) WHERE held = 1;
CREATE INDEX reviews_by_age ON reviews (changed_at);
CREATE INDEX deliveries_by_age ON deliveries (received_at);
CREATE INDEX packages_by_installation ON packages (installation);
