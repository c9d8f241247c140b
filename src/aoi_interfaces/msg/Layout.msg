# A stitched board. The pixels are in the pyramidal TIFF at `path`.
string scan_id
Fault fault
string path
# In the order of the plan's windows.
TilePosition[] tiles
sensor_msgs/Image overview
Timing[] timings
