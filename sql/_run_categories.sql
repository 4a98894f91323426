-- What each step of a run is made of. They are its slowest host's categories, so they add up to it.
CREATE VIEW _run_categories AS
SELECT steps.run, run_step, category, time_ps
FROM step_breakdown JOIN _slowest_hosts AS steps USING (profile_id, step_id);
