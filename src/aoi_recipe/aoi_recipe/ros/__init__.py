"""The part of this package that talks ROS."""
