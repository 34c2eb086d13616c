CREATE TABLE mandate (
    id         TEXT NOT NULL UNIQUE,
    terms      TEXT NOT NULL, -- JSON
    scope_hash TEXT NOT NULL,
    implicit   INTEGER NOT NULL,
    created    INTEGER NOT NULL, -- Unix milliseconds
    state      TEXT NOT NULL,
    revision   INTEGER NOT NULL,
    sequence   INTEGER NOT NULL,
    attempts   INTEGER NOT NULL,
    usage      TEXT NOT NULL, -- JSON
    reserved   INTEGER NOT NULL,
    consumed   INTEGER NOT NULL,
    active     INTEGER NOT NULL,
    permits    INTEGER NOT NULL,
    successor  TEXT NOT NULL,
    told       TEXT NOT NULL, -- JSON
    updated    INTEGER NOT NULL -- Unix milliseconds
) STRICT;

ALTER TABLE run ADD mandate TEXT NOT NULL DEFAULT '';
ALTER TABLE seat ADD mandate TEXT NOT NULL DEFAULT '';
ALTER TABLE seat ADD starts INTEGER NOT NULL DEFAULT 0;
ALTER TABLE task ADD mandate TEXT NOT NULL DEFAULT '';
ALTER TABLE task ADD slot TEXT NOT NULL DEFAULT '';
ALTER TABLE task ADD barred INTEGER NOT NULL DEFAULT FALSE;

CREATE INDEX task_by_mandate ON task (mandate, state) WHERE mandate != '';
CREATE INDEX task_reserving ON task (mandate) WHERE slot = 'reserved' AND state IN ('ready', 'running');

CREATE TABLE spend (
    task    INTEGER NOT NULL REFERENCES task,
    agent   TEXT NOT NULL,
    mandate TEXT NOT NULL,
    usage   TEXT NOT NULL, -- JSON
    PRIMARY KEY (task, agent, mandate)
) STRICT, WITHOUT ROWID;

CREATE INDEX spend_by_mandate ON spend (mandate);

INSERT INTO spend SELECT task.id, agent, '', usage FROM worker JOIN task ON task.id = worker.task WHERE agent != '' AND attempts > 0;

-- A Mandate's tools as they were described when it was granted, so that offering them starts no server.
CREATE TABLE offer (
    mandate TEXT NOT NULL,
    name    TEXT NOT NULL,
    body    TEXT NOT NULL, -- JSON
    PRIMARY KEY (mandate, name)
) STRICT;

CREATE TABLE call (
    id         INTEGER PRIMARY KEY,
    mandate    TEXT NOT NULL,
    caller     TEXT NOT NULL,
    invocation TEXT NOT NULL,
    run        TEXT NOT NULL,
    task       INTEGER NOT NULL,
    turn       TEXT NOT NULL,
    server     TEXT NOT NULL,
    tool       TEXT NOT NULL,
    revision   TEXT NOT NULL,
    contract   TEXT NOT NULL,
    digest     TEXT NOT NULL,
    readonly   INTEGER NOT NULL,
    at         INTEGER NOT NULL, -- Unix milliseconds
    state      TEXT NOT NULL,
    budget     TEXT NOT NULL,
    permit     TEXT NOT NULL,
    attempt    INTEGER NOT NULL,
    approval   TEXT NOT NULL,
    resumable  INTEGER NOT NULL,
    text       TEXT NOT NULL,
    unheard    INTEGER NOT NULL,
    UNIQUE (caller, invocation)
) STRICT;

CREATE INDEX call_by_mandate ON call (mandate);
CREATE INDEX call_unheard ON call (digest) WHERE unheard;
CREATE INDEX call_open ON call (digest) WHERE resumable OR permit IN ('held', 'unknown');

-- Apart from call, so that listing calls reads neither.
CREATE TABLE payload (
    call      INTEGER PRIMARY KEY REFERENCES call,
    arguments TEXT NOT NULL, -- JSON
    result    TEXT NOT NULL  -- JSON
) STRICT;

-- The latest permits of a Mandate that has a rate.
CREATE TABLE permit (
    mandate TEXT NOT NULL,
    number  INTEGER NOT NULL,
    at      INTEGER NOT NULL, -- Unix milliseconds
    PRIMARY KEY (mandate, number)
) STRICT, WITHOUT ROWID;

-- The session of a program that calls the gateway over HTTP.
CREATE TABLE host (
    id             TEXT PRIMARY KEY,
    client_app     TEXT NOT NULL,
    workspaces     TEXT NOT NULL, -- JSON
    on_behalf_of   TEXT NOT NULL,
    identity       TEXT NOT NULL, -- a digest of all that says who it is
    label          TEXT NOT NULL,
    revoked        INTEGER NOT NULL,
    created        INTEGER NOT NULL, -- Unix milliseconds
    expires        INTEGER NOT NULL, -- Unix milliseconds
    access_ttl     INTEGER NOT NULL, -- seconds
    access_expires INTEGER NOT NULL, -- Unix milliseconds
    access_hash    TEXT NOT NULL UNIQUE,
    refresh_hash   TEXT NOT NULL UNIQUE
) STRICT;

-- One turn of a host's conversation. The wire calls it a run.
CREATE TABLE turn (
    id           TEXT PRIMARY KEY,
    host         TEXT NOT NULL REFERENCES host,
    workspace    TEXT NOT NULL,
    conversation TEXT NOT NULL,
    name         TEXT NOT NULL, -- the host's own id for it
    identity     TEXT NOT NULL, -- the host's, when it began
    mandate      TEXT NOT NULL,
    digest       TEXT NOT NULL, -- of the request that began it
    reply        TEXT NOT NULL, -- the id of the message that ended it
    ending       TEXT NOT NULL, -- a digest of the request that ended it
    UNIQUE (host, workspace, conversation, name)
) STRICT;

CREATE TABLE member (
    mandate      TEXT NOT NULL,
    host         TEXT NOT NULL REFERENCES host,
    workspace    TEXT NOT NULL,
    conversation TEXT NOT NULL,
    tools        TEXT NOT NULL, -- JSON
    identity     TEXT NOT NULL, -- the host's, when it became a member
    PRIMARY KEY (mandate, host, workspace, conversation)
) STRICT;

CREATE INDEX member_by_host ON member (host);
