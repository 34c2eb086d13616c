-- What orch saw of a trial's sample. Only a sample's own project has rows.
CREATE TABLE step (
    seq  INTEGER PRIMARY KEY,
    body TEXT NOT NULL -- JSON
) STRICT;
