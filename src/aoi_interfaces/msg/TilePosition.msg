# A window's top-left pixel in the mosaic.
float64 x
float64 y
# False where no overlap could be matched and the position is the stage's.
bool measured
