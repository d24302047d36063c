-- A kind's row is locked by every write to one of its records, until that write commits. So a kind's versions are given
-- out in the order of their commits, which a sequence's are not, and "all versions after N" misses nothing.
-- swept is the highest version that may have been removed from gatehouse_records.
CREATE TABLE gatehouse_kinds (
    kind    text COLLATE "C" PRIMARY KEY,
    version bigint NOT NULL,
    swept   bigint NOT NULL DEFAULT 0
);

-- A record that is deleted stays for a while, as one that expired at -infinity, so that others can learn of that.
CREATE TABLE gatehouse_records (
    kind    text COLLATE "C",
    key     bytea,
    value   bytea NOT NULL,
    version bigint NOT NULL,
    expires timestamptz NOT NULL,
    PRIMARY KEY (kind, key)
);
CREATE INDEX ON gatehouse_records (kind, version);
CREATE INDEX ON gatehouse_records (expires) WHERE expires < 'infinity';
-- Large values are encrypted, so trying to compress them would be wasted.
ALTER TABLE gatehouse_records ALTER value SET STORAGE EXTERNAL;

CREATE TABLE gatehouse_logs (log text COLLATE "C" PRIMARY KEY);

-- A log's first row has no data, and marks the position before its first block. Appending only ever inserts,
-- so it does not slow down while a long transaction, such as a dump, keeps old rows from being cleared away.
CREATE TABLE gatehouse_blocks (
    log      text COLLATE "C",
    position bigint,
    data     bytea,
    PRIMARY KEY (log, position)
) WITH (toast_tuple_target = 8160);

-- LZ4 is quick enough to use while calls wait, and the default method is not. Not every server is built with it.
DO $$ BEGIN
    ALTER TABLE gatehouse_blocks ALTER data SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    ALTER TABLE gatehouse_blocks ALTER data SET STORAGE EXTERNAL;
END $$;

CREATE TABLE gatehouse_counters (
    name    bytea PRIMARY KEY,
    value   bigint NOT NULL,
    expires timestamptz NOT NULL
);

-- A notice may be lost, so sending one need not wait for the disk or for a standby.
CREATE UNLOGGED TABLE gatehouse_notices (
    id      text COLLATE "C" PRIMARY KEY,
    topic   text NOT NULL,
    payload bytea NOT NULL,
    sent    timestamptz NOT NULL DEFAULT now()
);
ALTER TABLE gatehouse_notices ALTER payload SET STORAGE EXTERNAL;

CREATE TABLE gatehouse_format (format integer NOT NULL);
INSERT INTO gatehouse_format VALUES (0);
