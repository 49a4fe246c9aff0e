-- For finding the keys and blocks that go with what is pruned
CREATE INDEX request_age_idx ON stock.request (order_key, created_at);
CREATE INDEX request_inbound_idx ON stock.request (inbound_key) WHERE inbound_key IS NOT NULL;
CREATE INDEX blocked_buyer_until_idx ON stock.blocked_buyer (until) WHERE until IS NOT NULL;
CREATE INDEX blocked_network_until_idx ON stock.blocked_network (until) WHERE until IS NOT NULL;
