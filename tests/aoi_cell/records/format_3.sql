-- A records file as format 3 wrote it.
CREATE TABLE boards (
    id INTEGER NOT NULL, scan_id TEXT NOT NULL, board TEXT NOT NULL, inspected_at DATETIME NOT NULL,
    verdict TEXT NOT NULL, score FLOAT NOT NULL, reason TEXT, recipe TEXT NOT NULL,
    recipe_revision TEXT NOT NULL, calibration_revision TEXT NOT NULL, model_revision TEXT NOT NULL,
    classifier_revision TEXT, picture TEXT, picture_from_board JSON, timings JSON NOT NULL,
    serials JSON, sub_boards JSON, parts JSON, PRIMARY KEY (id), UNIQUE (scan_id)
);
CREATE INDEX ix_boards_board ON boards (board);
CREATE TABLE defects (
    id INTEGER NOT NULL, board_id INTEGER NOT NULL, x0 INTEGER NOT NULL, y0 INTEGER NOT NULL,
    x1 INTEGER NOT NULL, y1 INTEGER NOT NULL, kind TEXT NOT NULL, score FLOAT NOT NULL,
    golden BLOB, found BLOB, mask BLOB, part TEXT, region TEXT,
    PRIMARY KEY (id), FOREIGN KEY(board_id) REFERENCES boards (id)
);
CREATE INDEX ix_defects_board_id ON defects (board_id);
INSERT INTO boards VALUES (
    1, 'a0', 'b', '2026-03-01 06:00:00.000000', 'fail', 0.9, NULL, 'recipes/widget/0002',
    '0002-ab', 'cd', 'ef', '0003-01', 'boards/a0.tif', '[[1, 0, 0], [0, 1, 0], [0, 0, 1]]',
    '{"scan": 1.5}', '["SN-1"]', '["fail"]',
    '[{"part": "R1", "present": true, "offset_mm": [0.2, -0.01], "rotation_deg": 1.5,
       "max_offset_mm": 0.175, "max_rotation_deg": 10, "faults": ["shifted"]}]'
);
INSERT INTO defects VALUES (1, 1, 1, 2, 3, 4, 'shifted', 0.9, X'01', X'02', X'03', 'R1', 'part');
PRAGMA user_version=3;
