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
