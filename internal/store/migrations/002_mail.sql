CREATE TABLE seat (
    id    TEXT PRIMARY KEY,
    name  TEXT NOT NULL,
    run   TEXT NOT NULL REFERENCES run,
    pid   INTEGER NOT NULL,
    task  INTEGER NOT NULL, -- 0 for a Chair
    tools INTEGER NOT NULL,
    after INTEGER NOT NULL, -- a message
    open  INTEGER NOT NULL,
    conversation TEXT NOT NULL DEFAULT '' -- its agent's own id for it
) STRICT;

CREATE INDEX seat_open ON seat (run) WHERE open;

CREATE TABLE message (
    id       INTEGER PRIMARY KEY,
    inbox    TEXT NOT NULL,
    kind     TEXT NOT NULL,
    sender   TEXT NOT NULL,
    text     TEXT NOT NULL,
    options  TEXT NOT NULL, -- JSON
    answer   TEXT NOT NULL,
    dropped  INTEGER NOT NULL DEFAULT FALSE,
    state    TEXT NOT NULL,
    at       INTEGER NOT NULL -- Unix milliseconds
) STRICT;

-- Only unread mail is indexed, so reading does not slow as mail piles up.
CREATE INDEX message_queued ON message (inbox) WHERE state = 'queued';
CREATE INDEX message_delivered ON message (inbox) WHERE state = 'delivered';

-- How many messages are queued, so that nobody has to count them.
CREATE TABLE backlog (
    inbox TEXT NOT NULL,
    kind  TEXT NOT NULL,
    count INTEGER NOT NULL,
    last  INTEGER NOT NULL, -- the newest message of the kind
    PRIMARY KEY (inbox, kind)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER backlog_grows AFTER INSERT ON message BEGIN
    INSERT INTO backlog VALUES (new.inbox, new.kind, 1, new.id) ON CONFLICT DO UPDATE SET count = count + 1, last = new.id;
END;

CREATE TRIGGER backlog_shrinks AFTER UPDATE OF state ON message WHEN old.state = 'queued' AND new.state != 'queued' BEGIN
    UPDATE backlog SET count = count - 1 WHERE inbox = old.inbox AND kind = old.kind;
END;

-- An inbox has at most one open Delivery, which is all of its delivered messages.
CREATE TABLE delivery (
    id     INTEGER PRIMARY KEY,
    inbox  TEXT NOT NULL,
    open   INTEGER NOT NULL,
    handed INTEGER NOT NULL -- a reader has had it
) STRICT;

CREATE UNIQUE INDEX delivery_open ON delivery (inbox) WHERE open;

CREATE TABLE question (
    message INTEGER PRIMARY KEY REFERENCES message,
    session TEXT NOT NULL,
    run     TEXT NOT NULL,
    request TEXT NOT NULL,
    open    INTEGER NOT NULL,
    got     INTEGER NOT NULL DEFAULT FALSE, -- the asker has said that it has the answer
    mailed  INTEGER NOT NULL -- the message that took the answer to a worker who was not waiting, or 0
) STRICT;

CREATE INDEX question_by_session ON question (session);
CREATE INDEX question_open ON question (run) WHERE open;

CREATE TABLE point (
    id         INTEGER PRIMARY KEY,
    text       TEXT NOT NULL,
    resolution TEXT NOT NULL, -- '' while it is open
    resolved   INTEGER NOT NULL -- orders the decisions
) STRICT;

CREATE INDEX point_by_resolved ON point (resolved);
