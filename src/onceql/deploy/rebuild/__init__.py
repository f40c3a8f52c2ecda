"""A rebuild: its new tables are filled by shadow jobs, caught up and proved while the old jobs run on."""
