# With "hold_headers" below, not even the headers of a denied request reach the server.
allow_on_headers_stop_iteration: true
