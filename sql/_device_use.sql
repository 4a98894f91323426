-- The rows of device_utilization, but for the host's.
-- Where that is not at hand, the engine spares itself the host's ops, which may be most and would all be sorted.
CREATE VIEW _device_use AS
SELECT * FROM device_utilization WHERE device <> 'host';
