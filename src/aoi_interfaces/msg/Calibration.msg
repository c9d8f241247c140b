# What the cell measured about its optics. An empty revision means "not calibrated".
string revision
uint32 width
uint32 height
# Row-major 2x2: how far the field moves over the scene, in pixels, per stage millimetre.
float64[4] image_from_stage
# 32FC3, coarse: stretched over a window, it multiplies red, green and blue.
sensor_msgs/Image flat_gain
