-- src/domain/sales/listing.c explains which of an item's sales are here.
CREATE TABLE stock.item_sale (
    item_id         bigint NOT NULL,
    sale_id         bigint NOT NULL,
    exclusive_until timestamptz,
    PRIMARY KEY (item_id, sale_id)
) USING heap;
CREATE INDEX item_sale_end_idx ON stock.item_sale (item_id, exclusive_until);
COMMENT ON TABLE stock.item_sale IS 'private: the sales of an item for which its row has no room';
