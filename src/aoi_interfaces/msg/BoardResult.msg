string scan_id
string board
# pass, fail or error. Only `pass` is a good board.
string verdict
# From 0 to 1; a board fails from 0.5.
float64 score
# Explains an `error`.
Fault fault
Defect[] defects
PartResult[] parts
# One per barcode of the recipe; empty for one that was not read.
string[] serials
# pass, fail or skipped, for each sub-board of a panel in reading order.
string[] sub_boards
string recipe_revision
string calibration_revision
string model_revision
string classifier_revision
Timing[] timings
Exclusion[] not_inspected
# What a person should know besides the verdict.
string[] notes
