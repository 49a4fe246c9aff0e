-- The settings under which the copy is made
(VALUES ('work_mem', '256MB'), ('maintenance_work_mem', '256MB'), ('jit', 'off'),
        ('enable_hashjoin', 'on'), ('enable_mergejoin', 'on'),
        ('enable_nestloop', 'off'),         -- the planner takes the placements for far fewer than they are
        ('default_statistics_target', '10') -- a small sample will do until autovacuum takes a full one
) s (name, value)
