# A real cell. Copy this file and set the ports and positions; docs/configuration.md has every key.
# Relative paths count from the folder that the copy is in.
camera:
  width: 2448
  height: 2048
  red: {exposure_us: 2000}
  green: {exposure_us: 2200}
  blue: {exposure_us: 2400}

light:
  port: /dev/ttyUSB1
  protocol: gardasoft

stage:
  port: /dev/ttyUSB0
  x_travel_mm: [-400, -1]
  y_travel_mm: [-300, -1]

cell:
  um_per_px: 15
  board_origin_mm: [-370, -170]
  white_tile_mm: [-370, -70]
  target_mm: [-260, -70]
  recipe: recipes/my-board
