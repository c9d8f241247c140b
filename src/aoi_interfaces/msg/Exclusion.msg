# Something on the board that was not inspected: a region, part, barcode or sub_board.
string what
# Of a part, or a sub-board's number; otherwise empty.
string name
# As a defect's box is given.
int32[4] box
string reason
