-- A records file as format 5 wrote it.
CREATE TABLE aoi_version ( version_num VARCHAR(32) NOT NULL, CONSTRAINT aoi_version_pkc PRIMARY KEY
    (version_num) );
INSERT INTO "aoi_version" VALUES('0005');
CREATE TABLE boards ( id INTEGER NOT NULL, scan_id TEXT NOT NULL, board TEXT NOT NULL, inspected_at
    DATETIME NOT NULL, verdict TEXT NOT NULL, recipe TEXT NOT NULL, recipe_revision TEXT NOT NULL,
    calibration_revision TEXT NOT NULL, model_revision TEXT NOT NULL, score FLOAT NOT NULL, reason
    TEXT, picture TEXT, picture_from_board JSON, timings JSON NOT NULL, classifier_revision TEXT,
    serials JSON, sub_boards JSON, product_id BIGINT DEFAULT '0' NOT NULL, epoch_s BIGINT DEFAULT
    '0' NOT NULL, is_first BIGINT DEFAULT '0' NOT NULL, is_archived BIGINT DEFAULT '0' NOT NULL,
    stored_bytes BIGINT DEFAULT '0' NOT NULL, part_count BIGINT DEFAULT '0' NOT NULL, calls BIGINT
    DEFAULT '0' NOT NULL, confirmed BIGINT DEFAULT '0' NOT NULL, cleared BIGINT DEFAULT '0' NOT
    NULL, undecided BIGINT DEFAULT '0' NOT NULL, board_px JSON, seconds FLOAT, line_id TEXT,
    stage_from_board JSON, unit_serials JSON, fault_code INTEGER, PRIMARY KEY (id), UNIQUE (scan_id)
    );
INSERT INTO "boards" VALUES(1,'a0','b','2026-03-01 06:00:00.000000','fail','recipes/widget','0002-ab','','',0.9,NULL,NULL,'null','{"scan": 1.5}',NULL,'["SN-1"]','["fail"]',1,1772344800,1,0,1904,2,1,1,0,0,'[9, 9]',NULL,'L7','null','null',NULL);
CREATE TABLE crops ( defect_id INTEGER NOT NULL, golden BLOB NOT NULL, found BLOB NOT NULL, mask
    BLOB NOT NULL, PRIMARY KEY (defect_id), FOREIGN KEY(defect_id) REFERENCES defects (id) );
INSERT INTO "crops" VALUES(1,X'01',X'02',X'03');
CREATE TABLE decisions ( id INTEGER NOT NULL, defect_id INTEGER NOT NULL, "key" TEXT NOT NULL,
    action TEXT NOT NULL, person TEXT NOT NULL, kind TEXT, refers_to TEXT, decided_at DATETIME NOT
    NULL, PRIMARY KEY (id), FOREIGN KEY(defect_id) REFERENCES defects (id), UNIQUE ("key") );
INSERT INTO "decisions" VALUES(1,1,'k','confirm','Ana',NULL,NULL,'2027-01-02 14:05:30.433890');
CREATE TABLE defects ( id INTEGER NOT NULL, board_id INTEGER NOT NULL, x0 INTEGER NOT NULL, y0
    INTEGER NOT NULL, x1 INTEGER NOT NULL, y1 INTEGER NOT NULL, kind TEXT NOT NULL, score FLOAT NOT
    NULL, part TEXT, region TEXT, product_id BIGINT DEFAULT '0' NOT NULL, epoch_s BIGINT DEFAULT '0'
    NOT NULL, decision TEXT, judged_kind TEXT, spot INTEGER, PRIMARY KEY (id), FOREIGN KEY(board_id)
    REFERENCES boards (id) );
INSERT INTO "defects" VALUES(1,1,1,2,3,4,'shifted',0.9,'R1','part',1,1772344800,'confirmed','shifted',632);
CREATE TABLE names ( board_id INTEGER NOT NULL, name TEXT NOT NULL, FOREIGN KEY(board_id) REFERENCES
    boards (id) );
INSERT INTO "names" VALUES(1,'SN-1');
INSERT INTO "names" VALUES(1,'b');
CREATE TABLE overviews ( board_id INTEGER NOT NULL, jpeg BLOB NOT NULL, PRIMARY KEY (board_id),
    FOREIGN KEY(board_id) REFERENCES boards (id) );
INSERT INTO "overviews" VALUES(1,X'6A');
CREATE TABLE parts ( board_id INTEGER NOT NULL, number INTEGER NOT NULL, part TEXT NOT NULL, present
    BOOLEAN NOT NULL, x_mm FLOAT, y_mm FLOAT, rotation_deg FLOAT, max_offset_mm FLOAT NOT NULL,
    max_rotation_deg FLOAT NOT NULL, faults JSON NOT NULL, PRIMARY KEY (board_id, number), FOREIGN
    KEY(board_id) REFERENCES boards (id) );
INSERT INTO "parts" VALUES(1,0,'R1',1,0.2,-0.01,1.5,0.175,10.0,'["shifted"]');
INSERT INTO "parts" VALUES(1,1,'R2',0,NULL,NULL,NULL,0.175,10.0,'["missing"]');
CREATE TABLE products ( id INTEGER NOT NULL, cell TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY
    (id), CONSTRAINT one_product UNIQUE (cell, name) );
INSERT INTO "products" VALUES(1,'','widget');
CREATE INDEX ix_defects_board_id ON defects (board_id);
CREATE INDEX ix_names_board_id ON names (board_id);
CREATE INDEX ix_decisions_defect_id ON decisions (defect_id);
CREATE INDEX boards_by_name ON names (name);
CREATE INDEX boards_by_time ON boards (epoch_s);
CREATE INDEX boards_to_review ON boards (undecided);
CREATE INDEX boards_for_trends ON boards (product_id, epoch_s, verdict, is_first, part_count, calls,
    cleared, seconds);
CREATE INDEX defects_by_part ON defects (product_id, part, decision, epoch_s);
CREATE INDEX defects_by_judged_kind ON defects (product_id, judged_kind, decision, epoch_s);
CREATE INDEX defects_by_spot ON defects (product_id, spot, decision, epoch_s);
