-- An order in four commands.  It writes first and undoes on a refusal, which
-- makes a sale cheaper than reading first would.
local order, item, ledger = KEYS[1], KEYS[2], KEYS[3]
local sku, quantity, deadline = ARGV[1], ARGV[2], ARGV[3]

local request = sku .. '|' .. quantity .. '|'
local earlier = redis.call('SET', order, request .. 'pending|' .. deadline, 'NX', 'GET')
if earlier then
  return earlier:sub(1, #request) == request and 'ok' or 'key_conflict'
end

if redis.call('HINCRBY', item, 'available', '-' .. quantity) < 0 then
  redis.call('HINCRBY', item, 'available', quantity)
  redis.call('DEL', order)
  return 'insufficient'
end
redis.call('HINCRBY', item, 'reserved', quantity)
redis.call('XADD', ledger, '*', 'order', order, 'quantity', quantity)
return 'ok'
