-- Times are UTC, as 2027-01-02T12:00:00Z. Days are the chamber's local dates, as 2027-01-02.
-- Paths are relative to the chamber folder. Flags are words separated by spaces.

CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;

CREATE TABLE calibrations (
    version INTEGER PRIMARY KEY,
    created_at TEXT NOT NULL,
    applies_from TEXT NOT NULL,  -- '' for all times; the highest version that applies to a photo is used
    path TEXT NOT NULL
) STRICT;

-- Photos ----------------------------------------------------------------------------------------------------

CREATE TABLE frames (
    id INTEGER PRIMARY KEY,
    sha256 TEXT NOT NULL UNIQUE,
    time TEXT NOT NULL,
    day TEXT NOT NULL,
    path TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL CHECK (source IN ('camera', 'ingest', 'simulator')),
    flags TEXT NOT NULL DEFAULT '',
    state TEXT NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'analysed', 'rejected', 'failed')),
    reason TEXT,  -- why it was rejected (a bad photo) or failed (a fault of the analysis)
    analysis_id INTEGER REFERENCES analyses,  -- the current one
    next_analysis_id INTEGER REFERENCES analyses  -- stored, and waiting to be linked and made current
) STRICT;
CREATE INDEX frames_in_order ON frames (time, sha256);
CREATE INDEX frames_by_day ON frames (day);
CREATE INDEX frames_pending ON frames (time) WHERE state = 'pending';
CREATE INDEX frames_waiting ON frames (time) WHERE next_analysis_id IS NOT NULL;

-- What one photo shows. Rows are only ever added. --------------------------------------------------------------

CREATE TABLE analyses (
    id INTEGER PRIMARY KEY,
    frame_id INTEGER NOT NULL REFERENCES frames,
    created_at TEXT NOT NULL,
    software TEXT NOT NULL,
    calibration INTEGER NOT NULL REFERENCES calibrations,
    settings TEXT NOT NULL,  -- JSON
    models TEXT NOT NULL,  -- JSON: the checksum of each model
    flags TEXT NOT NULL,
    colour TEXT,  -- JSON: the colour fit that was applied
    delta_e_before REAL,
    delta_e_after REAL,
    brightness REAL NOT NULL,  -- mean grey level of the uncorrected trays, 0-255
    sharpness REAL NOT NULL,  -- share of the trays' contrast in the finest detail; compare within a chamber
    pitch_px REAL NOT NULL,  -- pot pitch on the tray plane
    preview TEXT NOT NULL,  -- JPEG of the corrected tray plane
    preview_scale REAL NOT NULL,  -- preview pixels per plane pixel
    masks TEXT NOT NULL  -- ZIP of one PNG a plant: 0 for background, 1..n for leaves
) STRICT;
CREATE INDEX analyses_by_frame ON analyses (frame_id);

CREATE TABLE tray_sightings (
    id INTEGER PRIMARY KEY,
    analysis_id INTEGER NOT NULL REFERENCES analyses,
    position INTEGER NOT NULL,  -- 1..n in the photo's reading order
    label TEXT,  -- as read in this photo
    label_cell TEXT,  -- JSON [row, column] as seen
    centres TEXT NOT NULL,  -- JSON rows x columns x (x, y), in photo pixels
    flags TEXT NOT NULL,
    fingerprint BLOB NOT NULL,
    UNIQUE (analysis_id, position)
) STRICT;

CREATE TABLE measurements (
    id INTEGER PRIMARY KEY,
    tray_sighting_id INTEGER NOT NULL REFERENCES tray_sightings,
    place INTEGER NOT NULL,  -- 0.. row by row as seen; the mask is <position>-<place>.png
    holds TEXT NOT NULL CHECK (holds IN ('plant', 'empty', 'covered', 'label', 'card', 'unknown')),
    flags TEXT NOT NULL,
    x REAL NOT NULL,  -- the cell's centre in the photo
    y REAL NOT NULL,
    plane_x REAL NOT NULL,  -- and on the tray plane
    plane_y REAL NOT NULL,
    mask_x INTEGER,  -- the mask's top left corner on the tray plane
    mask_y INTEGER,
    area_px INTEGER,
    area_mm2 REAL,
    hull_area_px REAL,
    hull_area_mm2 REAL,
    perimeter_px REAL,
    perimeter_mm REAL,
    diameter_px REAL,
    diameter_mm REAL,
    ellipse_length_px REAL,
    ellipse_length_mm REAL,
    ellipse_width_px REAL,
    ellipse_width_mm REAL,
    area_per_perimeter_px REAL,
    area_per_perimeter_mm REAL,
    circularity REAL,
    compactness REAL,
    ellipse_eccentricity REAL,
    hull_axis_ratio REAL,
    extent REAL,
    leaf_count INTEGER,
    leaf_count_sd REAL,
    plant_count INTEGER,
    red_mean REAL,
    green_mean REAL,
    blue_mean REAL,
    red_max INTEGER,
    green_max INTEGER,
    blue_max INTEGER,
    red_min INTEGER,
    green_min INTEGER,
    blue_min INTEGER,
    hue_mean_deg REAL,
    hue_circular_mean_deg REAL,
    saturation_mean REAL,
    value_mean REAL,
    greenness REAL,
    green_fraction REAL,
    purple_fraction REAL,
    senescent_fraction REAL,
    glcm_energy_0 REAL,
    glcm_energy_45 REAL,
    glcm_energy_90 REAL,
    glcm_energy_135 REAL,
    glcm_contrast_0 REAL,
    glcm_contrast_45 REAL,
    glcm_contrast_90 REAL,
    glcm_contrast_135 REAL,
    glcm_homogeneity_0 REAL,
    glcm_homogeneity_45 REAL,
    glcm_homogeneity_90 REAL,
    glcm_homogeneity_135 REAL,
    UNIQUE (tray_sighting_id, place)
) STRICT;

CREATE TABLE vectors (
    measurement_id INTEGER NOT NULL REFERENCES measurements,
    name TEXT NOT NULL,
    data BLOB NOT NULL,  -- little-endian float32
    PRIMARY KEY (measurement_id, name)
) STRICT;

-- What people say. Trays are named as people name them. --------------------------------------------------------

CREATE TABLE experiments (name TEXT PRIMARY KEY, ended_on TEXT) STRICT;
INSERT INTO experiments (name) VALUES ('default');

CREATE TABLE sowings (
    id INTEGER PRIMARY KEY,
    experiment TEXT NOT NULL REFERENCES experiments,
    tray TEXT,  -- NULL for every tray
    day TEXT NOT NULL
) STRICT;

CREATE TABLE assignments (
    id INTEGER PRIMARY KEY,
    frame_id INTEGER NOT NULL REFERENCES frames,
    x REAL NOT NULL,  -- the tray's centre in the photo
    y REAL NOT NULL,
    tray TEXT,  -- NULL for a new tray without a label
    turns INTEGER NOT NULL
) STRICT;
CREATE INDEX assignments_by_frame ON assignments (frame_id);

CREATE TABLE sheet (
    id INTEGER PRIMARY KEY,
    experiment TEXT NOT NULL REFERENCES experiments,
    tray TEXT NOT NULL,
    cell TEXT NOT NULL,
    accession TEXT,
    sown_on TEXT,
    extra TEXT NOT NULL DEFAULT '{}',  -- JSON: the sheet's further columns
    UNIQUE (experiment, tray, cell)
) STRICT;

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    experiment TEXT NOT NULL REFERENCES experiments,
    tray TEXT NOT NULL,
    cell TEXT NOT NULL,
    day TEXT NOT NULL,
    kind TEXT NOT NULL CHECK (kind IN ('thinned', 'harvested', 'replaced', 'excluded')),
    reason TEXT
) STRICT;
CREATE INDEX events_by_plant ON events (experiment, tray, cell, day);
CREATE INDEX events_by_day ON events (day);
CREATE INDEX events_by_cell ON events (experiment, cell, day);  -- a tray may go by its label or by tray-<id>

-- What follows from the past. Covers current analyses only, and is rebuilt from a late photo onwards. -----------

CREATE TABLE trays (
    id INTEGER PRIMARY KEY,
    first_seen TEXT NOT NULL,  -- '' for the trays of the calibration photo
    first_label TEXT,  -- also names the tray in the days before it was read
    labelled_at TEXT
) STRICT;

-- The trays of the calibration photo, from which linking starts.
CREATE TABLE calibration_trays (
    tray_id INTEGER PRIMARY KEY REFERENCES trays,
    time TEXT NOT NULL,
    turns INTEGER NOT NULL,
    holds TEXT NOT NULL,  -- JSON: what each cell held, by name
    label TEXT,  -- this and the rest as in tray_sightings
    label_cell TEXT,
    centres TEXT NOT NULL,
    fingerprint BLOB NOT NULL
) STRICT;

CREATE TABLE tray_links (
    tray_sighting_id INTEGER PRIMARY KEY REFERENCES tray_sightings,
    time TEXT NOT NULL,
    step INTEGER NOT NULL DEFAULT 1,  -- orders photos of the same second
    tray_id INTEGER REFERENCES trays,  -- NULL while in doubt
    label TEXT,  -- the label that the tray was known by at this time
    read_label TEXT,  -- the label last read on it
    turns INTEGER NOT NULL,  -- quarter turns from as seen to the tray's own orientation
    doubt TEXT,
    experiment TEXT REFERENCES experiments,  -- NULL between experiments
    sown_on TEXT,
    flags TEXT NOT NULL
) STRICT;
CREATE INDEX tray_links_by_tray ON tray_links (tray_id, time, step);
CREATE INDEX tray_links_by_time ON tray_links (time);
CREATE INDEX tray_links_emptied ON tray_links (time) WHERE instr(flags, 'tray_emptied');

CREATE TABLE links (
    measurement_id INTEGER PRIMARY KEY REFERENCES measurements,
    tray_sighting_id INTEGER NOT NULL REFERENCES tray_links ON DELETE CASCADE,
    cell TEXT NOT NULL,
    flags TEXT NOT NULL,
    relative_growth_rate REAL,
    leaf_count_steady REAL,
    leaf_emergence_rate REAL,
    track TEXT  -- JSON: what the next day needs to know of this plant
) STRICT;
CREATE INDEX links_by_tray_sighting ON links (tray_sighting_id, cell);

CREATE TABLE predictions (
    measurement_id INTEGER PRIMARY KEY REFERENCES links ON DELETE CASCADE,
    model TEXT NOT NULL,  -- checksum
    predicted_accession TEXT,
    probabilities TEXT NOT NULL,  -- JSON: class to probability
    novelty REAL NOT NULL
) STRICT;

-- What the sequence model remembers of a plant. The next day goes on from the photo nearest noon.
CREATE TABLE sequence_states (
    id INTEGER PRIMARY KEY,
    measurement_id INTEGER NOT NULL UNIQUE REFERENCES predictions ON DELETE CASCADE,
    tray_id INTEGER NOT NULL,
    cell TEXT NOT NULL,
    day TEXT NOT NULL,
    from_noon_s INTEGER NOT NULL,
    since REAL NOT NULL,  -- as in the plant's track: it changes when the pot starts afresh
    state BLOB NOT NULL  -- little-endian float32
) STRICT;
CREATE INDEX sequence_states_by_plant ON sequence_states (tray_id, cell, day DESC, from_noon_s);

-- The service -----------------------------------------------------------------------------------------------

CREATE TABLE slots (
    id INTEGER PRIMARY KEY,
    time TEXT NOT NULL UNIQUE,  -- when the photo was due
    state TEXT NOT NULL CHECK (state IN ('taken', 'late', 'missed')),
    frame_id INTEGER REFERENCES frames,
    reason TEXT,  -- what went wrong, if anything did
    recorded_at TEXT NOT NULL
) STRICT;

-- Active alerts only.
CREATE TABLE alerts (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,  -- the check that raised it, and alone may clear it
    kind TEXT NOT NULL,
    message TEXT NOT NULL,
    remedy TEXT NOT NULL,
    since TEXT NOT NULL
) STRICT;

-- What the alert command has yet to pass on.
CREATE TABLE notices (id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL) STRICT;

-- What the broker has yet to accept. Ids are never used again, so their order is the order of sending.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    topic TEXT NOT NULL,
    retain INTEGER NOT NULL,
    payload BLOB NOT NULL
) STRICT;
CREATE INDEX outbox_by_topic ON outbox (topic);

-- What the broker retains once the outbox is empty.
CREATE TABLE retained (topic TEXT PRIMARY KEY, payload BLOB NOT NULL) STRICT;

-- Frames whose rows have been offered to the outbox.
CREATE TABLE published (frame_id INTEGER PRIMARY KEY REFERENCES frames) STRICT;

-- Views -----------------------------------------------------------------------------------------------------

-- One row per tray per photo.
CREATE VIEW tray_observations AS
SELECT
    f.time, f.day, k.experiment,
    coalesce(k.label, t.first_label, 'tray-' || t.id) AS tray,
    s.position, k.turns, k.doubt, k.sown_on,
    trim(trim(trim(f.flags || ' ' || a.flags) || ' ' || s.flags) || ' ' || k.flags) AS flags,
    a.calibration, f.sha256, f.id AS frame_id, a.id AS analysis_id, s.id AS tray_sighting_id, k.tray_id
FROM frames f
JOIN analyses a ON a.id = f.analysis_id AND a.frame_id = f.id  -- the second half lets a query start from a tray
JOIN tray_sightings s ON s.analysis_id = a.id
JOIN tray_links k ON k.tray_sighting_id = s.id
LEFT JOIN trays t ON t.id = k.tray_id;

-- One row per pot per photo. tray is NULL while the tray's identity is in doubt.
CREATE VIEW observations AS
SELECT
    o.time, o.day, o.experiment, o.tray, l.cell, p.accession, m.holds,
    m.area_px, m.area_mm2, m.hull_area_px, m.hull_area_mm2, m.perimeter_px, m.perimeter_mm, m.diameter_px,
    m.diameter_mm, m.ellipse_length_px, m.ellipse_length_mm, m.ellipse_width_px, m.ellipse_width_mm,
    m.area_per_perimeter_px, m.area_per_perimeter_mm, m.circularity, m.compactness, m.ellipse_eccentricity,
    m.hull_axis_ratio, m.extent, m.leaf_count, m.leaf_count_sd, m.plant_count, m.red_mean, m.green_mean,
    m.blue_mean, m.red_max, m.green_max, m.blue_max, m.red_min, m.green_min, m.blue_min, m.hue_mean_deg,
    m.hue_circular_mean_deg, m.saturation_mean, m.value_mean, m.greenness, m.green_fraction,
    m.purple_fraction, m.senescent_fraction, m.glcm_energy_0, m.glcm_energy_45, m.glcm_energy_90,
    m.glcm_energy_135, m.glcm_contrast_0, m.glcm_contrast_45, m.glcm_contrast_90, m.glcm_contrast_135,
    m.glcm_homogeneity_0, m.glcm_homogeneity_45, m.glcm_homogeneity_90, m.glcm_homogeneity_135,
    l.relative_growth_rate, l.leaf_count_steady, l.leaf_emergence_rate,
    n.predicted_accession, n.probabilities, n.novelty,
    trim(trim(o.flags || ' ' || m.flags) || ' ' || l.flags) AS flags,
    coalesce(p.sown_on, o.sown_on) AS sown_on, p.extra,
    o.position, m.x, m.y, m.plane_x, m.plane_y,
    o.calibration, o.sha256, o.frame_id, o.analysis_id, o.tray_id, m.id AS measurement_id, o.tray_sighting_id,
    o.experiment || '/' || o.tray || '/' || l.cell || iif(e.id IS NULL, '', (
        SELECT iif(count(*), '.' || (count(*) + 1), '') FROM events
        WHERE experiment = e.experiment AND cell = e.cell AND day <= e.day AND kind = 'replaced'
            AND (tray = o.tray OR tray = 'tray-' || o.tray_id)
    )) AS plant,
    CAST(julianday(o.day) - julianday(coalesce(p.sown_on, o.sown_on)) AS INTEGER) AS days_after_sowing,
    e.kind AS event, e.day AS event_day, e.reason AS event_reason,
    iif(e.id IS NULL, 0, 'excluded' IS (
        SELECT kind FROM events
        WHERE experiment = e.experiment AND cell = e.cell AND day <= e.day
            AND (kind = 'excluded' OR kind = 'replaced') AND (tray = o.tray OR tray = 'tray-' || o.tray_id)
        ORDER BY day DESC, id DESC
    )) AS excluded,
    CASE
        WHEN m.holds = 'empty' AND e.kind = 'harvested' THEN 'harvested'
        WHEN m.holds != 'plant' THEN m.holds
        ELSE nullif(ltrim(
            iif(m.plant_count > 1, ' several_plants', '') || iif(m.area_mm2 IS NULL, ' no_scale', '')
            || iif(l.relative_growth_rate IS NULL OR (l.leaf_emergence_rate IS NULL AND m.leaf_count > 0), ' no_history', '')
            || iif(m.glcm_energy_45 + m.glcm_energy_135 IS NULL OR (m.hull_axis_ratio IS NULL AND m.plant_count = 1), ' too_small', '')
        ), '')
    END AS missing
FROM tray_observations o
JOIN links l ON l.tray_sighting_id = o.tray_sighting_id
JOIN measurements m ON m.id = l.measurement_id
LEFT JOIN predictions n ON n.measurement_id = m.id
LEFT JOIN sheet p ON p.id = coalesce(
    (SELECT id FROM sheet WHERE experiment = o.experiment AND tray = o.tray AND cell = l.cell),
    (SELECT id FROM sheet WHERE experiment = o.experiment AND tray = 'tray-' || o.tray_id AND cell = l.cell)
)
LEFT JOIN events e ON e.id = (
    SELECT id FROM events
    WHERE experiment = o.experiment AND cell = l.cell AND day <= o.day
        AND (tray = o.tray OR tray = 'tray-' || o.tray_id)
    ORDER BY day DESC, id DESC
)
WHERE m.holds NOT IN ('label', 'card');

-- One row per photo, analysed or not.
CREATE VIEW photos AS
SELECT
    f.time, f.day, f.source, f.state, f.reason, trim(f.flags || ' ' || coalesce(a.flags, '')) AS flags,
    a.brightness, a.sharpness, a.delta_e_before, a.delta_e_after, a.calibration, a.software, a.models,
    f.path, a.preview, f.sha256, f.id AS frame_id, f.analysis_id
FROM frames f
LEFT JOIN analyses a ON a.id = f.analysis_id;
