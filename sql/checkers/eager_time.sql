-- Ops that run eagerly. At stake is the time that the framework takes between them.
SELECT
    profile_id,
    'warning',
    printf('%.0f%% of %s op time runs eagerly', eager.percent, side)
        || coalesce(', and the framework itself takes ' || stake, '') || '. ' || _remedy(eager),
    overhead.percent
FROM _eager_shares AS eager
LEFT JOIN (SELECT profile_id, percent, stake FROM _losses WHERE topic = 'overhead') AS overhead USING (profile_id)
WHERE is_notable;
