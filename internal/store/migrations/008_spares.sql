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

ALTER TABLE worker ADD COLUMN number INTEGER NOT NULL DEFAULT 0; -- its slot follows from it
UPDATE worker SET number = id;
CREATE INDEX worker_by_number ON worker (number);

ALTER TABLE worker ADD COLUMN kept INTEGER NOT NULL DEFAULT FALSE; -- orch does not release it by itself
CREATE INDEX worker_releasable ON worker (task) WHERE state = 'stopped' AND NOT kept AND NOT retained;
