# A defect in the middle of a picture, as a PNG or JPEG file.
sensor_msgs/CompressedImage found
# The same place on the good board; empty if there is none.
sensor_msgs/CompressedImage golden
