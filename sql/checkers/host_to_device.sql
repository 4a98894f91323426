-- The transfer, where input matters and the transfer is over a tenth of it.
SELECT
    profile_id,
    'warning',
    printf('Transfers to the device are %.0f%% of the input time.', host_to_device_percent)
        || ' Send fewer bytes (cast and normalize on the device), or copy the next batch while this step runs.',
    input_percent * host_to_device_percent / 100
FROM input_analysis
WHERE input_percent >= 5 AND host_to_device_percent > 10;
