ALTER TABLE worker ADD COLUMN launcher TEXT NOT NULL DEFAULT ''; -- where its tree is or last was; '' for this machine
ALTER TABLE worker ADD COLUMN site TEXT NOT NULL DEFAULT '';     -- set from before its place is claimed until that is given up
CREATE INDEX worker_placed ON worker (launcher, site) WHERE site != '' AND state != 'stopped';
