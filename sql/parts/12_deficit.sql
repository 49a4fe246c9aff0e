-- src/domain/levels/timing.c explains it.
CREATE TABLE stock.deficit (
    pool_id    bigint PRIMARY KEY,
    units      bigint NOT NULL CHECK (units > 0),
    entered_at timestamptz NOT NULL             -- when the count came in
) USING heap;
COMMENT ON TABLE stock.deficit IS 'private: the units that have left since a count, beyond those that it found';
