-- What any of the profiles gives a checker to speak of. No checker speaks of a loss of under 2%.
CREATE VIEW _subjects AS
SELECT topic AS subject FROM _losses WHERE percent >= 2
UNION SELECT inefficiency FROM _inefficiencies
UNION SELECT kind FROM _host_calls
UNION SELECT 'graph_nodes' FROM graph_nodes
UNION SELECT 'profiler' FROM _gains WHERE is_inflated;
