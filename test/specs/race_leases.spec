# Two holders of one lease.  "old" has expired; its token is kept in race.token.
#
# A wait for a lease polls and holds no lock, so isolationtester cannot see it.
# The (*) marker lets the permutation go on meanwhile.

setup { CALL race.reset(); }
setup {
    DO $$ BEGIN
        INSERT INTO race.token SELECT token FROM stock.acquire_lease('old', '1 ms');
        PERFORM pg_sleep(0.002);
    END $$;
}
teardown { SELECT name FROM stock.leases ORDER BY 1; }

session a
step a_acquire { SELECT outcome FROM stock.acquire_lease('new', '1 h'); }
step a_take_over { SELECT outcome, l.token > t.token AS higher FROM race.token t, stock.acquire_lease('old', '1 h') l; }
step a_hold { UPDATE race.token SET token = (SELECT token FROM stock.acquire_lease('new', '1 h')); }
step a_release { SELECT outcome FROM race.token t, stock.release_lease('new', t.token); }

session b
step b_look { SELECT count(*) FROM stock.leases; }
step b_acquire { SELECT outcome FROM stock.acquire_lease('new', '1 h'); }
step b_acquire_soon { SELECT outcome FROM stock.acquire_lease('new', '1 h', '20 ms'); }
step b_await { SELECT outcome, l.token > t.token AS higher FROM race.token t, stock.acquire_lease('new', '1 h', '1 h') l; }
step b_take_over { SELECT outcome FROM stock.acquire_lease('old', '1 h'); }
step b_release_old { SELECT outcome FROM race.token t, stock.release_lease('old', t.token); }
step b_renew { SELECT outcome FROM race.token t, stock.renew_lease('new', t.token, '2 h'); }

# An uncommitted holder is "held" once the wait has passed.
permutation a_LEVEL b_LEVEL a_acquire b_acquire_soon a_ENDING b_acquire b_commit
permutation a_LEVEL b_LEVEL a_take_over b_take_over a_ENDING b_take_over b_commit

# A waiter gets the lease when its holder rolls back or releases it.
permutation a_LEVEL b_LEVEL a_acquire b_look b_await(*) a_rollback b_commit
permutation a_hold a_LEVEL b_LEVEL a_release b_look b_await(*) a_commit b_commit

# The holder of the expired lease cannot release its successor's.
permutation a_LEVEL b_LEVEL a_take_over b_release_old a_ENDING b_commit

# A released lease cannot be renewed.
permutation a_hold a_LEVEL b_LEVEL a_release b_renew a_ENDING b_commit
