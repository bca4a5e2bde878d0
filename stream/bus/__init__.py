"""ZeroMQ pub/sub between the processes of one host, with pixels in shared memory."""
