ALTER TABLE turn ADD COLUMN began INTEGER NOT NULL DEFAULT 0; -- Unix milliseconds
UPDATE turn SET began = unixepoch() * 1000;
