-- Rows of memory_events, among them each allocator's last highest use and its highest lifetime peak.
-- For profiles read from their own files the engine supplies only those, without the block's address and sizes.
CREATE VIEW _memory_highs AS
SELECT * FROM memory_events;
