# A window's top-left pixel in the mosaic.
float64 x
float64 y
# False where the position is only inferred, from the neighbours and the stage.
bool measured
