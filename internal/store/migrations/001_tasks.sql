CREATE TABLE run (
    id        TEXT PRIMARY KEY,
    objective TEXT NOT NULL,
    target    TEXT NOT NULL,
    jobs      INTEGER NOT NULL,
    checks    TEXT NOT NULL, -- JSON
    promotes  INTEGER NOT NULL,
    pinned    INTEGER NOT NULL,
    reader    TEXT NOT NULL, -- a seat
    base      TEXT NOT NULL,
    unattended INTEGER NOT NULL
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
    health       TEXT NOT NULL  -- JSON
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

-- A row is the intent to move a target, written before any file or ref is touched.
CREATE TABLE landing (
    task INTEGER PRIMARY KEY REFERENCES task,
    old  TEXT NOT NULL,
    new  TEXT NOT NULL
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
