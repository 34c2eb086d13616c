-- The rows of landing are one move of one target, for several tasks. They differ only in task, place, parent and landed.
ALTER TABLE landing ADD COLUMN act TEXT NOT NULL DEFAULT 'promote'; -- or undo, or revert
ALTER TABLE landing ADD COLUMN request TEXT NOT NULL DEFAULT '';
ALTER TABLE landing ADD COLUMN place INTEGER NOT NULL DEFAULT 0;
ALTER TABLE landing ADD COLUMN parent TEXT NOT NULL DEFAULT '';
ALTER TABLE landing ADD COLUMN landed TEXT NOT NULL DEFAULT '';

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
