-- With these, no list of what is current reads what is past.

CREATE INDEX worker_unpruned ON worker (id) WHERE state != 'pruned';

-- It holds all that counting a Run's tasks reads.
CREATE INDEX task_tally ON task (run, state) WHERE reviews = 0;

CREATE INDEX landed_by_request ON landed (request);
CREATE INDEX landed_undone ON landed (undone) WHERE undone != '';

CREATE INDEX seat_by_run ON seat (run);
CREATE INDEX question_by_run ON question (run);
