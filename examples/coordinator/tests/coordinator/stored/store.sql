-- A dump of the store that coordinator 0.1.0 left, with settings.json, in /home/user.
PRAGMA application_id = 1129271122;
PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
PRAGMA foreign_keys = OFF;
BEGIN TRANSACTION;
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
INSERT INTO "claims" VALUES('c-0d79e124c825','alice','/home/user/work/src',1,0,1,1798689612);
CREATE TABLE forced_releases (
    claim       TEXT NOT NULL,
    holder      TEXT NOT NULL,
    resource    TEXT NOT NULL,
    released_by TEXT NOT NULL,
    authority   TEXT NOT NULL,
    reason      TEXT NOT NULL,
    released_at INTEGER NOT NULL DEFAULT (unixepoch())
) STRICT;
INSERT INTO "forced_releases" VALUES('c-727eec0e77fd','bob','file:/home/user/work/notes','alice','user','stuck',1798687812);
CREATE TABLE installs (
    settings TEXT PRIMARY KEY,
    record   TEXT NOT NULL -- JSON: what was added to the settings file, by hash
) STRICT;
INSERT INTO "installs" VALUES('/home/user/.claude/settings.json','{"created_file":false,"additions":[{"parent":[],"what":{"container":"hooks"},"displaced":""},{"parent":["hooks"],"what":{"container":"SessionStart"},"displaced":""},{"parent":["hooks","SessionStart"],"what":{"entry":"e03673a533b368c8f4230d56a34db81a311b126eb74e36291c4f7ac588c34b14"},"displaced":""},{"parent":["hooks"],"what":{"container":"UserPromptSubmit"},"displaced":""},{"parent":["hooks","UserPromptSubmit"],"what":{"entry":"63cc814ca4da1b30cc74098bbfe1bde279054293e8a8e54766376f2aae386d45"},"displaced":""},{"parent":["hooks"],"what":{"container":"PreToolUse"},"displaced":""},{"parent":["hooks","PreToolUse"],"what":{"entry":"c5fff2f3fc6283fb1d384b3d6848a9686b175c271ce809660c0f187e02bea89b"},"displaced":""},{"parent":["hooks"],"what":{"container":"SessionEnd"},"displaced":""},{"parent":["hooks","SessionEnd"],"what":{"entry":"1787ac3f9b05ca4eabbd4e8d12221b08cc5bf8c77241b9d5009b1cec071411de"},"displaced":""},{"parent":[],"what":{"container":"permissions"},"displaced":""},{"parent":["permissions"],"what":{"container":"allow"},"displaced":""},{"parent":["permissions","allow"],"what":{"entry":"a147277fb20d05c98e3713f0965d588deef871d4e620bac26452088db491c634"},"displaced":""},{"parent":["permissions","allow"],"what":{"entry":"c1bcb4f961717939b0ca3388d2cd447a9511c1ea72c38071f43b14cde99f3ae2"},"displaced":""},{"parent":["permissions","allow"],"what":{"entry":"d4f10727be8e607c42bdc26c1dccae85df4ae845a792ad3d6250402d213ba790"},"displaced":""},{"parent":["permissions","allow"],"what":{"entry":"eb022fa2bdd8831d2c573b5d2f7c05d469a5e32552b412d0bebcc1c10027137b"},"displaced":""},{"parent":["permissions","allow"],"what":{"entry":"a51d2624cfcb049f557820d084859c19de480a9a46ba0bc5132b44151a0825b2"},"displaced":""},{"parent":["permissions","allow"],"what":{"entry":"d13cb4c96ed18ea941f1a19e8d3a6d257a580d89ba5d277503dfe488cc5a4197"},"displaced":""},{"parent":["permissions","allow"],"what":{"entry":"7fbae2a34c84a893babae640eafb92a4fe043cc841687e78b469495e193a60cc"},"displaced":""},{"parent":["permissions","allow"],"what":{"entry":"90146cb0198b654aca51bf97ba53f6e5429a4bde20f487bac17184a5b6ef8ad7"},"displaced":""},{"parent":["permissions","allow"],"what":{"entry":"fab7eb80cc7594acfdbd8ea3decd2513ef70157ccb6a1ec453e6942bf42e0bd4"},"displaced":""}]}');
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
INSERT INTO "messages" VALUES(1,'m-2f7adf7bc268ffbf','alice','question','reply','Schema','Can I rename users.id?','["src/db.rs"]',NULL,'200651a8b2d5912f692db89468a7d47d86a3ed6844f48f1b15f2be1d9c9a7e5e',1798687812);
INSERT INTO "messages" VALUES(2,'m-feaa66f803e26f88','bob','answer','none','Re: m-2f7adf7bc268ffbf','Yes, go ahead.','[]','m-2f7adf7bc268ffbf',NULL,1798687812);
INSERT INTO "messages" VALUES(3,'m-54276191b915e822','alice','decision','none','I released your claim c-727eec0e77fd by force','file:/home/user/work/notes
Authority named: user
Reason: stuck','[]',NULL,NULL,1798687812);
CREATE TABLE participants (
    name        TEXT PRIMARY KEY,
    session     TEXT UNIQUE,
    generation  TEXT,
    workspace   TEXT,
    client      TEXT UNIQUE, -- the client's own session id, if its hooks opened the session
    seen_at     INTEGER NOT NULL,
    intent      TEXT
) STRICT;
INSERT INTO "participants" VALUES('alice','s-57e8112c9cb3','g-37debe99bde0c0a353347c9e43c982df','/home/user/work','alice-client',1798687812,NULL);
INSERT INTO "participants" VALUES('bob','s-eb9dcceaa0d0','g-91d208e3e4cee583bb87a0c678222249','/home/user/work','bob-client',1798687812,'Writing tests');
CREATE TABLE receipts (
    message   INTEGER NOT NULL REFERENCES messages,
    recipient TEXT NOT NULL REFERENCES participants,
    state     INTEGER NOT NULL DEFAULT 0 CHECK (state BETWEEN 0 AND 3), -- queued, offered, retrieved, acknowledged
    owed      TEXT NOT NULL, -- the obligation, until it is met; then 'none'
    error     TEXT,
    PRIMARY KEY (message, recipient)
) STRICT, WITHOUT ROWID;
INSERT INTO "receipts" VALUES(1,'bob',3,'none',NULL);
INSERT INTO "receipts" VALUES(2,'alice',0,'none',NULL);
INSERT INTO "receipts" VALUES(3,'bob',0,'none',NULL);
CREATE TABLE wake_endpoints (
    participant TEXT PRIMARY KEY REFERENCES participants,
    session     TEXT NOT NULL,
    socket      TEXT NOT NULL,
    pin         TEXT NOT NULL
) STRICT;
CREATE TABLE wants (
    participant TEXT NOT NULL REFERENCES participants,
    path        TEXT NOT NULL,
    tree        INTEGER NOT NULL,
    UNIQUE (participant, path, tree)
) STRICT;
INSERT INTO "wants" VALUES('bob','/home/user/work/src/a.rs',0);
CREATE UNIQUE INDEX retries ON messages (sender, retry_key) WHERE retry_key IS NOT NULL;
CREATE INDEX by_state ON receipts (recipient, state, message);
CREATE INDEX by_debt ON receipts (recipient, owed, state, message) WHERE owed != 'none';
CREATE TRIGGER forward_only BEFORE UPDATE OF state ON receipts WHEN new.state < old.state
BEGIN
    SELECT RAISE(ABORT, 'a receipt cannot go backwards');
END;
COMMIT;
