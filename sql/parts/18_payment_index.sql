-- For finding a payment by its ref
CREATE INDEX payment_ref_idx ON stock.payment (payment_ref);
