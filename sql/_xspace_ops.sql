-- The ops of XSpace profiles. The engine supplies them without building those of RunMetadata.
CREATE VIEW _xspace_ops AS
SELECT * FROM ops WHERE profile_id NOT IN (SELECT profile_id FROM profiles WHERE format = 'run_metadata');
