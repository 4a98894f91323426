-- JAX records its version. The other frameworks can be told only by their events.
SELECT *, CASE WHEN framework_versions LIKE 'jax %' THEN 'jax' END AS derived_framework FROM stored;
