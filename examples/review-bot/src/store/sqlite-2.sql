-- From version 1 to 2, whose columns postgres.sql describes. SQLite changes a unique key only by copying.

ALTER TABLE reviews RENAME TO old_reviews;

CREATE TABLE reviews (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    installation INTEGER NOT NULL REFERENCES installations ON DELETE CASCADE,
    repository_id INTEGER NOT NULL,
    repository TEXT NOT NULL,
    number INTEGER NOT NULL,
    head TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'queued'
        CHECK (status IN ('queued', 'running', 'completed', 'failed', 'skipped', 'cancelled')),
    event_time TEXT NOT NULL,
    events INTEGER NOT NULL DEFAULT 1,
    due_at INTEGER NOT NULL,
    lease INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    agent_runs INTEGER NOT NULL DEFAULT 0,
    marker TEXT NOT NULL,
    result TEXT,
    error TEXT,
    changed_at INTEGER NOT NULL,
    -- Empty in a review from version 1, until the next event for its head.
    base TEXT NOT NULL,
    held INTEGER NOT NULL DEFAULT 0,
    UNIQUE (repository_id, number, head, base)
) STRICT;

INSERT INTO reviews SELECT *, '', status = 'running' FROM old_reviews;
-- The id of a deleted review is not used again.
DELETE FROM sqlite_sequence WHERE name = 'reviews';
UPDATE sqlite_sequence SET name = 'reviews' WHERE name = 'old_reviews';
DROP TABLE old_reviews;

ALTER TABLE installations ADD COLUMN due_at INTEGER;
UPDATE installations SET due_at = 0;

CREATE INDEX installations_due ON installations (due_at, id) WHERE due_at IS NOT NULL;
CREATE INDEX reviews_by_installation ON reviews (installation, status, due_at, id);
CREATE INDEX reviews_held ON reviews (installation, held, due_at) WHERE held = 1;
