-- The rows of wall_time without their steps. For profiles read from their own files the engine supplies sums.
CREATE VIEW _wall_sums AS
SELECT profile_id, device, category, cause, origin, time_ps FROM wall_time;
