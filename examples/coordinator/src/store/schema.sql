-- Version 1. Times are Unix seconds; paths are absolute and canonical.

-- A participant has at most one session. The session's columns are NULL while it is detached.
CREATE TABLE participants (
    name        TEXT PRIMARY KEY,
    session     TEXT UNIQUE,
    generation  TEXT,
    workspace   TEXT,
    client      TEXT UNIQUE, -- the client's own session id, if its hooks opened the session
    seen_at     INTEGER NOT NULL,
    intent      TEXT
) STRICT;

CREATE TABLE messages (
    number      INTEGER PRIMARY KEY,
    id          TEXT NOT NULL UNIQUE,
    sender      TEXT NOT NULL,
    kind        TEXT NOT NULL,
    obligation  TEXT NOT NULL,
    subject     TEXT NOT NULL,
    body        TEXT NOT NULL,
    artifacts   TEXT NOT NULL, -- a JSON array of strings
    in_reply_to TEXT,
    retry_key   TEXT, -- SHA-256 of the sender's key
    sent_at     INTEGER NOT NULL DEFAULT (unixepoch())
) STRICT;
CREATE UNIQUE INDEX retries ON messages (sender, retry_key) WHERE retry_key IS NOT NULL;

CREATE TABLE receipts (
    message   INTEGER NOT NULL REFERENCES messages,
    recipient TEXT NOT NULL REFERENCES participants,
    state     INTEGER NOT NULL DEFAULT 0 CHECK (state BETWEEN 0 AND 3), -- queued, offered, retrieved, acknowledged
    owed      TEXT NOT NULL, -- the obligation, until it is met; then 'none'
    error     TEXT,
    PRIMARY KEY (message, recipient)
) STRICT, WITHOUT ROWID;
-- The prompt hook reads the first few entries of these, however many messages there are.
CREATE INDEX by_state ON receipts (recipient, state, message);
CREATE INDEX by_debt ON receipts (recipient, owed, state, message) WHERE owed != 'none';
CREATE TRIGGER forward_only BEFORE UPDATE OF state ON receipts WHEN new.state < old.state
BEGIN
    SELECT RAISE(ABORT, 'a receipt cannot go backwards');
END;

CREATE TABLE claims (
    id         TEXT PRIMARY KEY,
    holder     TEXT NOT NULL REFERENCES participants,
    path       TEXT NOT NULL,
    tree       INTEGER NOT NULL,
    shared     INTEGER NOT NULL,
    guarded    INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    UNIQUE (holder, path, tree)
) STRICT;

-- What a participant means to edit or failed to claim. Another's claim on it is a conflict.
CREATE TABLE wants (
    participant TEXT NOT NULL REFERENCES participants,
    path        TEXT NOT NULL,
    tree        INTEGER NOT NULL,
    UNIQUE (participant, path, tree)
) STRICT;

CREATE TABLE forced_releases (
    claim       TEXT NOT NULL,
    holder      TEXT NOT NULL,
    resource    TEXT NOT NULL,
    released_by TEXT NOT NULL,
    authority   TEXT NOT NULL,
    reason      TEXT NOT NULL,
    released_at INTEGER NOT NULL DEFAULT (unixepoch())
) STRICT;

-- A row is one session's consent to be woken.
CREATE TABLE wake_endpoints (
    participant TEXT PRIMARY KEY REFERENCES participants,
    session     TEXT NOT NULL,
    socket      TEXT NOT NULL,
    pin         TEXT NOT NULL
) STRICT;

CREATE TABLE installs (
    settings TEXT PRIMARY KEY,
    record   TEXT NOT NULL -- JSON: what was added to the settings file, by hash
) STRICT;
