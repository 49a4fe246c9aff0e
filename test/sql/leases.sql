-- Named locks that outlive their transaction.
SET client_min_messages = error;
SET debug_discard_caches = 0;
CREATE EXTENSION stock;
RESET ALL;

SELECT token AS first FROM stock.acquire_lease('import', '1 hour') \gset
SELECT outcome, token FROM stock.acquire_lease('import', '1 hour', wait => '10 ms');
SELECT shop, name, token = :first AS mine FROM stock.leases;
SELECT outcome FROM stock.renew_lease('import', :first, '2 hours');
SELECT outcome FROM stock.release_lease('import', :first);

-- The next holder has a higher token, and the last one can do nothing to it.
SELECT outcome, token > :first AS higher FROM stock.acquire_lease('import', '1 hour');
SELECT outcome FROM stock.release_lease('import', :first);

DROP EXTENSION stock;
DROP SCHEMA stock;
