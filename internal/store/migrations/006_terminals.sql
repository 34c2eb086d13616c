-- Its agent has no protocol, and is held in a terminal. Its rows in attempt are then starts of that program:
-- each keeps the latest verdict that someone asked for, and in alarms what its Run's reader was last told.
ALTER TABLE task ADD COLUMN terminal INTEGER NOT NULL DEFAULT FALSE;
