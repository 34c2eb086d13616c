-- What the boards and notifications go by.
ALTER TABLE task ADD changed INTEGER NOT NULL DEFAULT 0; -- the last event before its latest change of any kind
ALTER TABLE task ADD since INTEGER NOT NULL DEFAULT 0;   -- when it moved, in Unix milliseconds
ALTER TABLE task ADD worked INTEGER NOT NULL DEFAULT 0;  -- milliseconds that it had been active by then

CREATE INDEX task_changed ON task (changed);
CREATE INDEX task_resting ON task (id) WHERE state = 'accepted' AND NOT queued OR state = 'ready' AND held AND reason != 'not started';
CREATE INDEX task_failed ON task (since) WHERE state = 'failed';

ALTER TABLE message ADD task INTEGER NOT NULL DEFAULT 0;      -- that an escalation is about
ALTER TABLE message ADD dismissed INTEGER NOT NULL DEFAULT 0; -- by a person, whatever its inbox's reader has done

CREATE INDEX message_pressing ON message (id) WHERE kind = 'escalation' AND state != 'acknowledged' AND NOT dismissed;

-- A Mandate's counts, once for each second in which they changed.
CREATE TABLE reading (
    mandate  TEXT NOT NULL,
    second   INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    usage    TEXT NOT NULL, -- JSON
    PRIMARY KEY (mandate, second)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER mandate_read AFTER UPDATE ON mandate WHEN new.attempts != old.attempts OR new.usage != old.usage BEGIN
    INSERT OR REPLACE INTO reading VALUES (new.id, new.updated / 1000, new.attempts, new.usage);
END;

-- When the operator last looked. It has at most one row.
CREATE TABLE looked (
    id    INTEGER PRIMARY KEY CHECK (id = 1),
    event INTEGER NOT NULL,
    at    INTEGER NOT NULL -- Unix milliseconds
) STRICT;

-- What a channel has been told, or has given up on telling.
CREATE TABLE notified (
    channel TEXT NOT NULL,
    id      TEXT NOT NULL,
    at      INTEGER NOT NULL, -- Unix milliseconds
    PRIMARY KEY (channel, id)
) STRICT, WITHOUT ROWID;
