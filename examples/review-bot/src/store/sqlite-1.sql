-- Version 1. Times are milliseconds since 1970, except `event_time`, which is GitHub's own text.

-- The signature does not cover a delivery's id, so its body is remembered too.
CREATE TABLE deliveries (
    id TEXT PRIMARY KEY,
    body_sha256 BLOB NOT NULL UNIQUE,
    received_at INTEGER NOT NULL
) STRICT;

CREATE TABLE installations (
    id INTEGER PRIMARY KEY,
    paused_until INTEGER NOT NULL DEFAULT 0,
    sealed_digest_url TEXT,
    digest_sent_at INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE reviews (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    installation INTEGER NOT NULL REFERENCES installations ON DELETE CASCADE,
    repository_id INTEGER NOT NULL,
    repository TEXT NOT NULL,
    number INTEGER NOT NULL,
    head TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'queued'
        CHECK (status IN ('queued', 'running', 'completed', 'failed', 'skipped', 'cancelled')),
    -- The latest event that asked for it, and how many have.
    event_time TEXT NOT NULL,
    events INTEGER NOT NULL DEFAULT 1,
    -- When a queued review may start, or a running one's lease ends.
    due_at INTEGER NOT NULL,
    -- Counts claims. Only the holder of the latest may change the row.
    lease INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    agent_runs INTEGER NOT NULL DEFAULT 0,
    -- Posted with the review, so that it can be recognised after a crash.
    marker TEXT NOT NULL,
    -- JSON: the sanitized `draft`, its `fingerprints`, and `is_notice`.
    result TEXT,
    error TEXT,
    changed_at INTEGER NOT NULL,
    UNIQUE (repository_id, number, head)
) STRICT;

CREATE INDEX unfinished ON reviews (due_at) WHERE status IN ('queued', 'running');
CREATE INDEX by_installation ON reviews (installation, status);

-- JSON: the public packages in the base of each repository's latest review.
CREATE TABLE packages (
    repository_id INTEGER PRIMARY KEY,
    installation INTEGER NOT NULL REFERENCES installations ON DELETE CASCADE,
    repository TEXT NOT NULL,
    packages TEXT NOT NULL,
    changed_at INTEGER NOT NULL
) STRICT;
