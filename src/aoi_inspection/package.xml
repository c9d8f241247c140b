<?xml version="1.0"?>
<package format="3">
  <name>aoi_inspection</name>
  <version>0.1.0</version>
  <description>Teaching, the detectors and the verdict</description>
  <maintainer email="maintainers@users.noreply.aoicell.example">AOI cell maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>aoi_core</exec_depend>
  <exec_depend>aoi_inference</exec_depend>
  <exec_depend>aoi_recipe</exec_depend>
  <exec_depend>aoi_stitching</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-scipy</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
