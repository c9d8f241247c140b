# What it covers, as a defect's box is given.
int32[4] box
# A grey PNG file of at most 64 px a side, in which 128 is at the limit. Empty if there is none.
uint8[] png
