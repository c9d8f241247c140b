# x0, y0, x1, y1 in pixels of the first taught image; x1 and y1 are exclusive.
int32[4] box
string defect_class
float64 score
# Empty without CAD data, and between the parts.
string part
# mask, trace, legend, pad, part or background; empty if the recipe has no regions.
string region
Reason[] why
HeatMap heat_map
