_target_: benchmark.scoring.functions.Error
lone_channel_as_is: ${protocol.lone_error_as_is}
