-- Version 2 ties a session to a process. These columns belong to the session, and start afresh with each.

-- The process whose end detaches the session, if it is known.
ALTER TABLE participants ADD COLUMN process TEXT;
-- Whether the client is a version that its edit hook was tested with.
ALTER TABLE participants ADD COLUMN verified INTEGER NOT NULL DEFAULT 0;
-- The one hook that waits to wake the client, or 'off' once consent is withdrawn.
ALTER TABLE participants ADD COLUMN waiter TEXT;
-- The number of the last message for which it has done so.
ALTER TABLE participants ADD COLUMN woken_for INTEGER NOT NULL DEFAULT 0;

PRAGMA user_version = 2;
