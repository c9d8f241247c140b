# What `aoi calibrate` measured. An empty revision means "not calibrated".
string revision
# The green ring's frames: size, distortion, and in R the camera's tilt.
sensor_msgs/CameraInfo camera
# For red, green and blue: the ring's magnification about the centre, and x and y shift, to green's.
float64[9] colour_shift
float64[3] exposure_us
# 32FC3, coarse, stretched over a frame: the first is subtracted, and the second multiplies.
sensor_msgs/Image dark
sensor_msgs/Image flat_gain
# Row-major 2x2: how far the field moves over the scene, in pixels, per stage millimetre.
float64[4] image_from_stage
float64[2] backlash_mm
