"""Recordings of a cell, as rosbag2 folders."""
