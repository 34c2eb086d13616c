-- ==== Runs, tasks and workers ====

CREATE TABLE run (
    id         TEXT PRIMARY KEY,
    objective  TEXT NOT NULL,
    target     TEXT NOT NULL,
    jobs       INTEGER NOT NULL,
    checks     TEXT NOT NULL, -- JSON
    promotes   INTEGER NOT NULL,
    pinned     INTEGER NOT NULL,
    reader     TEXT NOT NULL, -- a seat
    base       TEXT NOT NULL,
    unattended INTEGER NOT NULL,
    mandate    TEXT NOT NULL DEFAULT ''
) STRICT;

CREATE TABLE policy (
    id   INTEGER PRIMARY KEY,
    body TEXT NOT NULL -- JSON
) STRICT;

CREATE TABLE task (
    id           INTEGER PRIMARY KEY,
    run          TEXT NOT NULL REFERENCES run,
    key          TEXT NOT NULL,
    title        TEXT NOT NULL,
    promote      TEXT NOT NULL,
    reviews      INTEGER NOT NULL, -- a task, or 0
    agent        TEXT NOT NULL,
    deferred     INTEGER NOT NULL,
    state        TEXT NOT NULL,
    reason       TEXT NOT NULL,
    target       TEXT NOT NULL,
    session      TEXT NOT NULL,
    attempts     INTEGER NOT NULL,
    max_attempts INTEGER NOT NULL,
    criteria     TEXT NOT NULL, -- JSON
    checked      INTEGER NOT NULL,
    accepted     TEXT NOT NULL, -- a commit
    landed       TEXT NOT NULL, -- a commit
    held         INTEGER NOT NULL,
    queued       INTEGER NOT NULL,
    behind       INTEGER NOT NULL,
    guarded      INTEGER NOT NULL,
    seat         TEXT NOT NULL,
    forced       INTEGER NOT NULL,
    feedback     TEXT NOT NULL,
    failed_start TEXT NOT NULL, -- JSON
    policy       INTEGER NOT NULL REFERENCES policy,
    env          TEXT NOT NULL,
    chain        INTEGER NOT NULL DEFAULT 0, -- the longest line of tasks that wait for it
    moved        INTEGER NOT NULL DEFAULT 0, -- the event of its last change of state
    mandate      TEXT NOT NULL DEFAULT '',
    slot         TEXT NOT NULL DEFAULT '',
    barred       INTEGER NOT NULL DEFAULT FALSE,
    terminal     INTEGER NOT NULL DEFAULT FALSE, -- its agent is held in a terminal, so its rows in attempt are starts of that program
    changed      INTEGER NOT NULL DEFAULT 0, -- the last event before its latest change of any kind
    since        INTEGER NOT NULL DEFAULT 0, -- when it moved, in Unix milliseconds
    worked       INTEGER NOT NULL DEFAULT 0, -- milliseconds that it had been active by then
    UNIQUE (key, run)
) STRICT;

-- The partial indexes hold only open work, so scheduling does not slow with history.
CREATE INDEX task_by_run ON task (run);
CREATE INDEX task_active ON task (run) WHERE state IN ('running', 'verifying');
CREATE INDEX task_startable ON task (run, chain DESC) WHERE state = 'ready' AND NOT held;
CREATE INDEX task_review ON task (reviews) WHERE reviews != 0;
CREATE INDEX task_review_startable ON task (id) WHERE reviews != 0 AND state = 'ready' AND NOT held;
CREATE INDEX task_queued ON task (moved) WHERE queued;
CREATE INDEX task_begun ON task (run) WHERE state IN ('running', 'verifying', 'accepted') OR state = 'ready' AND (attempts > 0 OR NOT held);
CREATE INDEX task_open ON task (env) WHERE state IN ('waiting', 'ready', 'running', 'verifying', 'accepted');

-- Apart from task, so that listing tasks does not read their specs.
CREATE TABLE definition (
    task INTEGER PRIMARY KEY REFERENCES task,
    body TEXT NOT NULL -- JSON
) STRICT;

CREATE TABLE attachment (
    task INTEGER NOT NULL REFERENCES task,
    name TEXT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (task, name)
) STRICT;

CREATE TABLE need (
    task  INTEGER NOT NULL REFERENCES task,
    needs INTEGER NOT NULL REFERENCES task,
    met   INTEGER NOT NULL,
    early INTEGER NOT NULL DEFAULT FALSE, -- it is met once that one is accepted, since it starts on its work
    PRIMARY KEY (needs, task)
) STRICT, WITHOUT ROWID;

CREATE INDEX need_by_task ON need (task, met);

CREATE TABLE worker (
    id           INTEGER PRIMARY KEY,
    session      TEXT NOT NULL UNIQUE,
    folded       TEXT NOT NULL UNIQUE, -- the session as a file system that ignores case sees it
    task         INTEGER NOT NULL UNIQUE REFERENCES task,
    branch       TEXT NOT NULL,
    path         TEXT NOT NULL,
    state        TEXT NOT NULL,
    pid          INTEGER NOT NULL,
    base         TEXT NOT NULL,
    head         TEXT NOT NULL,
    usage        TEXT NOT NULL, -- JSON
    conversation TEXT NOT NULL,
    retained     INTEGER NOT NULL,
    saved        TEXT NOT NULL, -- a commit
    origin       TEXT NOT NULL, -- a commit
    health       TEXT NOT NULL, -- JSON
    number       INTEGER NOT NULL DEFAULT 0, -- its slot follows from it
    kept         INTEGER NOT NULL DEFAULT FALSE, -- orch does not release it by itself
    launcher     TEXT NOT NULL DEFAULT '', -- where its tree is or last was; '' for this machine
    site         TEXT NOT NULL DEFAULT '' -- set from before its place is claimed until that is given up
) STRICT;

CREATE INDEX worker_live ON worker (task) WHERE state IN ('starting', 'working', 'reported');

CREATE TABLE attempt (
    id        INTEGER PRIMARY KEY AUTOINCREMENT, -- never reused: it fences late reports
    task      INTEGER NOT NULL REFERENCES task,
    number    INTEGER NOT NULL,
    state     TEXT NOT NULL,
    turn      INTEGER NOT NULL,
    reminders INTEGER NOT NULL,
    report    TEXT NOT NULL, -- JSON
    seal      TEXT NOT NULL, -- JSON
    verdict   TEXT NOT NULL, -- JSON
    ending    TEXT NOT NULL,
    limits    INTEGER NOT NULL,
    paused    INTEGER NOT NULL,
    alarms    INTEGER NOT NULL DEFAULT 0,
    late      TEXT NOT NULL DEFAULT 'null', -- JSON
    UNIQUE (task, number)
) STRICT;

CREATE TABLE pass (
    tree   TEXT NOT NULL,
    digest TEXT NOT NULL, -- stands for the checks, and all else that they ran with
    results TEXT NOT NULL, -- JSON
    PRIMARY KEY (tree, digest)
) STRICT;

-- A Run's reader has been told that a check fails on this commit of its target.
CREATE TABLE red_base (
    run  TEXT NOT NULL,
    base TEXT NOT NULL,
    line TEXT NOT NULL,
    PRIMARY KEY (run, base, line)
) STRICT, WITHOUT ROWID;

-- The rows are the intent to move one target, written before any file or ref is touched. They differ only in task, place, parent and landed.
CREATE TABLE landing (
    task    INTEGER PRIMARY KEY REFERENCES task,
    old     TEXT NOT NULL,
    new     TEXT NOT NULL,
    act     TEXT NOT NULL DEFAULT 'promote', -- or undo, or revert
    request TEXT NOT NULL DEFAULT '',
    place   INTEGER NOT NULL DEFAULT 0,
    parent  TEXT NOT NULL DEFAULT '',
    landed  TEXT NOT NULL DEFAULT ''
) STRICT;

-- A predicted conflict. Its row stays once it is over, so that nobody is told of it twice.
CREATE TABLE conflict (
    task  INTEGER NOT NULL REFERENCES task,
    other INTEGER NOT NULL, -- a later task, or 0 for the target
    base  TEXT NOT NULL,    -- with the target: the task's base, since a merge starts afresh
    files TEXT NOT NULL,    -- JSON
    open  INTEGER NOT NULL,
    again INTEGER NOT NULL, -- a later sweep has found it too
    PRIMARY KEY (task, other, base)
) STRICT, WITHOUT ROWID;

CREATE INDEX conflict_open ON conflict (task) WHERE open;

CREATE TABLE event (
    seq   INTEGER PRIMARY KEY,
    at    INTEGER NOT NULL, -- Unix milliseconds
    run   TEXT NOT NULL,
    task  TEXT NOT NULL,
    kind  TEXT NOT NULL,
    state TEXT NOT NULL,
    text  TEXT NOT NULL
) STRICT;

CREATE INDEX event_by_run ON event (run);

CREATE TABLE receipt (
    id     TEXT PRIMARY KEY,
    digest TEXT NOT NULL, -- of the operation and its arguments
    result TEXT NOT NULL, -- JSON
    done   INTEGER NOT NULL,
    at     INTEGER NOT NULL -- Unix milliseconds
) STRICT;

-- ==== Seats, mail and the ledger ====

CREATE TABLE seat (
    id           TEXT PRIMARY KEY,
    name         TEXT NOT NULL,
    run          TEXT NOT NULL REFERENCES run,
    pid          INTEGER NOT NULL,
    task         INTEGER NOT NULL, -- 0 for a Chair
    tools        INTEGER NOT NULL,
    after        INTEGER NOT NULL, -- a message
    open         INTEGER NOT NULL,
    conversation TEXT NOT NULL DEFAULT '', -- its agent's own id for it
    mandate      TEXT NOT NULL DEFAULT '',
    starts       INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE INDEX seat_open ON seat (run) WHERE open;

CREATE TABLE message (
    id        INTEGER PRIMARY KEY,
    inbox     TEXT NOT NULL,
    kind      TEXT NOT NULL,
    sender    TEXT NOT NULL,
    text      TEXT NOT NULL,
    options   TEXT NOT NULL, -- JSON
    answer    TEXT NOT NULL,
    dropped   INTEGER NOT NULL DEFAULT FALSE,
    state     TEXT NOT NULL,
    at        INTEGER NOT NULL, -- Unix milliseconds
    task      INTEGER NOT NULL DEFAULT 0, -- that an escalation is about
    dismissed INTEGER NOT NULL DEFAULT 0 -- by a person, whatever its inbox's reader has done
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

-- ==== Faults ====

-- An agent whose tasks wait, because its provider refuses it.
CREATE TABLE usage_limit (
    agent TEXT PRIMARY KEY,
    until INTEGER NOT NULL -- Unix milliseconds
) STRICT;

-- The project's latest failures, while they are all alike. A success empties it.
CREATE TABLE streak (
    id     INTEGER PRIMARY KEY,
    key    TEXT NOT NULL,
    reason TEXT NOT NULL
) STRICT;

-- How often the same work has failed, under whatever key and in whatever Run.
CREATE TABLE failure (
    work  TEXT PRIMARY KEY, -- a digest of its spec and command
    count INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- While it has a row, only the operator starts workers.
CREATE TABLE breaker (
    run    TEXT PRIMARY KEY,
    reason TEXT NOT NULL
) STRICT;

-- ==== Mandates, calls and hosts ====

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
    began        INTEGER NOT NULL DEFAULT 0, -- Unix milliseconds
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

-- ==== Trials ====

-- What orch saw of a trial's sample. Only a sample's own project has rows.
CREATE TABLE step (
    seq  INTEGER PRIMARY KEY,
    body TEXT NOT NULL -- JSON
) STRICT;

-- ==== Undo ====

-- A row is one task's commit on a target, for `orch undo`.
CREATE TABLE landed (
    id      INTEGER PRIMARY KEY,
    task    INTEGER NOT NULL REFERENCES task,
    target  TEXT NOT NULL,
    parent  TEXT NOT NULL,
    landed  TEXT NOT NULL, -- the same as parent if the target had the work already
    request TEXT NOT NULL, -- the promote that it was part of
    undone  TEXT NOT NULL DEFAULT '', -- the request that took it back
    left_at TEXT NOT NULL DEFAULT ''  -- where that left the target
) STRICT;

CREATE INDEX landed_by_task ON landed (task);
CREATE INDEX landed_by_commit ON landed (landed);

-- ==== Spare trees and places ====

-- Trees that are made ahead of need. A row goes once its worker has begun in the tree, or the tree has been discarded.
CREATE TABLE spare (
    number  INTEGER PRIMARY KEY, -- from the same series as worker.number
    path    TEXT NOT NULL,
    kind    TEXT NOT NULL,       -- stands for all that it rests on besides its base
    base    TEXT NOT NULL,       -- the commit that it holds
    set_up  INTEGER NOT NULL,
    made    INTEGER NOT NULL,    -- Unix seconds; 0 while it is being made or discarded
    session TEXT NOT NULL        -- the worker that has been given its path, or ''
) STRICT;

CREATE INDEX worker_by_number ON worker (number);

CREATE INDEX worker_releasable ON worker (task) WHERE state = 'stopped' AND NOT kept AND NOT retained;

CREATE INDEX worker_placed ON worker (launcher, site) WHERE site != '' AND state != 'stopped';

-- ==== Boards and notifications ====

CREATE INDEX task_changed ON task (changed);
CREATE INDEX task_resting ON task (id) WHERE state = 'accepted' AND NOT queued OR state = 'ready' AND held AND reason != 'not started';
CREATE INDEX task_failed ON task (since) WHERE state = 'failed';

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
