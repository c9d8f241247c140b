"""The operator's and the engineer's views, as rqt plugins and as one window."""
